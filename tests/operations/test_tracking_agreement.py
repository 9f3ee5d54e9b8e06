"""MLflow tells the same story as out/latest, whatever has happened to the project."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from mmm_pipeline.operations.manual import prune
from mmm_pipeline.runs import StoredRun, decisions, publish, record_decision, stored_runs
from mmm_pipeline.runs.releases import PUBLISHING, published_ids
from mmm_pipeline.runs.standing import standings
from mmm_pipeline.tracking import Addresses, enqueue
from mmm_pipeline.tracking.roas_view import VIEW_TAG, saved_view
from mmm_pipeline.tracking.store import open_store


@pytest.fixture
def company(ran_twice, tmp_path):
    return ran_twice.copy_to(tmp_path / "project")


def another_run(project, **changes):
    """Store a copy of the newest run under a later id."""
    last = stored_runs(project)[-1]
    created = last.record.created + timedelta(seconds=1)
    run_id = f"{created:%Y%m%d-%H%M%S}-{len(stored_runs(project)):06x}"
    folder = shutil.copytree(last.folder, last.folder.with_name(run_id))
    record = last.record.model_copy(
        update={"run_id": run_id, "created": created, "failed_checks": ()} | changes
    )
    (folder / "run.json").write_text(record.model_dump_json())
    enqueue(project, run_id)
    return StoredRun(folder)


def decide(project, run, action, reason="Because."):
    enqueue(project, run.id)
    if action in PUBLISHING:
        publish(project, run, reason, action)
    else:
        record_decision(project, run, action, reason)


def sync(project):
    client = open_store(project.home)
    from mmm_pipeline.tracking.sync import sync_outbox

    sync_outbox(client, project)
    return client


def calibrated_runs(client, name="demo"):
    runs = client.search_runs(
        [client.get_experiment_by_name(name).experiment_id], "tags.model = 'calibrated'"
    )
    return {run.data.tags["refit"]: run for run in runs}


def check_agreement(client, project, *statuses):
    """`statuses` are those of the stored runs, oldest first."""
    name, latest = project.settings.name, (project.out / "latest").resolve().name
    runs, stored = calibrated_runs(client, name), stored_runs(project)
    assert [runs[run.id].data.tags["status"] for run in stored] == list(statuses)
    assert len({run.info.run_name for run in runs.values()}) == len(stored)
    assert [refit for refit, run in runs.items() if "latest" in run.data.tags] == [latest]
    assert client.get_model_version_by_alias(name, "champion").run_id == runs[latest].info.run_id
    versions = sorted(client.search_model_versions(f"name = '{name}'"), key=lambda each: int(each.version))
    assert [(each.tags["refit"], each.tags["status"]) for each in versions] == [
        (run.id, status)
        for run, status in zip(stored, statuses, strict=True)
        if status not in ("held", "archived")
    ]
    for version in versions:
        loads = Path(unquote(urlsplit(version.source).path), "posterior.nc").exists()
        assert loads == (project.out / "runs" / version.tags["refit"] / "posteriors/calibrated.nc").exists()
        assert loads == (version.tags["posterior"] == "kept") == ("pruned" not in (version.description or ""))


def test_a_hold_a_release_a_past_run_and_a_rollback_each_show(company):
    project = company.project
    first, held = stored_runs(project)[0], another_run(project, failed_checks=("new_weeks",))
    decide(project, held, "held", "Spend on tv_* is <b>100</b> times the usual.")
    client = sync(project)
    check_agreement(client, project, "published", "published", "held")
    logged = calibrated_runs(client)[held.id]
    note = logged.data.tags["mlflow.note.content"]
    assert logged.info.run_name.startswith("held: calibrated 2024-12-09")
    assert r"**Held:** Spend on tv\_\* is \<b\>100" in note

    client.set_tag(logged.info.run_id, "mlflow.note.content", f"{note}\n\nAsked the agency.")
    (held.folder / "report.html").write_text("Released")
    decide(project, held, "released", "It is right.")
    decide(project, another_run(project), "archived")
    check_agreement(sync(project), project, "published", "published", "released", "archived")
    logged = client.get_run(logged.info.run_id)
    assert "held" not in logged.info.run_name
    assert logged.data.tags["mlflow.note.content"].endswith("**Released:** It is right.\n\nAsked the agency.")
    assert Path(client.download_artifacts(logged.info.run_id, "report.html")).read_text() == "Released"

    client.update_run(logged.info.run_id, name="Board meeting")
    decide(project, first, "rolled back")
    check_agreement(sync(project), project, "published", "withdrawn", "withdrawn", "archived")
    assert client.get_run(logged.info.run_id).info.run_name == "Board meeting"


def test_an_outage_pruning_and_a_restored_or_lost_store_leave_a_version_for_each_published_run(company):
    project, backup = company.project, sqlite3.connect(":memory:")
    with closing(sqlite3.connect(project.state / "mlflow.db")) as store, closing(backup):
        store.backup(backup)
        for _ in range(2):
            decide(project, another_run(project), "published")
        assert prune(project, 3) == [stored_runs(project)[0].id]
        check_agreement(sync(project), project, *["published"] * 4)
        backup.backup(store)
    check_agreement(sync(project), project, *["published"] * 4)
    lost = company.copy_to(company.folder.with_name("lost")).project
    (lost.state / "mlflow.db").unlink()
    check_agreement(sync(lost), lost, *["published"] * 4)


def test_mlflow_keeps_its_copy_of_a_published_posterior_that_is_lost(company):
    stored_runs(company.project)[-1].posterior("calibrated").unlink()
    client = sync(company.project)
    assert client.list_artifacts(client.get_model_version_by_alias("demo", "champion").run_id, "model")


def test_a_new_name_takes_the_champion_from_the_old_one_but_a_copy_does_not(company, monkeypatch, tmp_path):
    client = sync(company.project)
    client.create_registered_model("mine")
    champion = client.get_model_version_by_alias("demo", "champion")
    client.create_model_version("mine", champion.source, champion.run_id, champion.tags)
    client.set_registered_model_alias("mine", "champion", "1")

    def champions():
        return sorted(model.name for model in client.search_registered_models() if model.aliases)

    project = company.configure(name="second").project
    check_agreement(sync(project), project, "published", "published")
    assert champions() == ["mine", "second"]
    assert not any("latest" in run.data.tags for run in calibrated_runs(client).values())

    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    sync(company.copy_to(tmp_path / "copy").configure(name="copy").project)
    assert champions() == ["copy", "mine", "second"]
    sync(company.configure(name="demo").project)
    assert champions() == ["copy", "demo", "mine"]


def test_the_links_to_dagster_follow_its_port(company):
    sync(company.project)
    Addresses(dagster="http://127.0.0.1:3456").save(company.project.home)
    decide(company.project, stored_runs(company.project)[0], "rolled back")
    sync(company.project)
    Addresses(dagster="http://127.0.0.1:4567").save(company.project.home)
    note = calibrated_runs(sync(company.project))[stored_runs(company.project)[1].id].data.tags
    assert note["mlflow.note.content"].count("http") == note["mlflow.note.content"].count(":4567/runs/") == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_withdrawn_runs_are_those_that_a_rollback_can_no_longer_reach(ran_once, tmp_path, seed):
    project, rng = ran_once.copy_to(tmp_path / "project").project, random.Random(seed)
    runs = [StoredRun(tmp_path / name) for name in "abcde"]
    for _ in range(40):
        record_decision(project, rng.choice(runs), rng.choice(PUBLISHING), "Because.")
        withdrawn = {run_id for run_id, each in standings(project).items() if each.status == "withdrawn"}
        assert withdrawn == {each.run_id for each in decisions(project)} - set(published_ids(project))


def test_the_saved_view_of_many_long_names_still_fits_in_a_tag(company):
    client, names = open_store(company.project.state), [f"roas/{'é' * 190}{n}" for n in range(50)]
    client.set_experiment_tag("0", VIEW_TAG, saved_view(names))
    state = json.loads(json.loads(client.get_experiment("0").tags[VIEW_TAG])["state"])
    assert f"metrics.`{names[0]}`" in state["selectedColumns"]
