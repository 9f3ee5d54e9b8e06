"""A folder of projects."""

import io
import os
import re
import shutil
import subprocess
import sys
from itertools import chain, repeat
from unittest.mock import Mock

import dagster as dg
import pandas as pd
import psutil
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from mmm_assets.catalogue import Catalogue
from mmm_assets.deploy import client as dagster_client
from mmm_assets.deploy.instance import dagster_home
from mmm_assets.names import Names
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config import load_project
from mmm_pipeline.config.cluster import on_cluster
from mmm_pipeline.config.portfolio import Portfolio
from mmm_pipeline.errors import InputError
from mmm_pipeline.operations import manual
from mmm_pipeline.operations.status import status_of
from mmm_pipeline.refit import open_session
from mmm_pipeline.runs import Draft
from mmm_pipeline.tracking.claims import claim_name
from mmm_pipeline.tracking.store import open_store
from tests.support.deployment import Company, wait_for
from tests.support.ticks import sensor_tick

pytestmark = pytest.mark.slow

CAFE = "Café [Nord] & Co"
PREFIX = Names(CAFE).prefix


@pytest.fixture(scope="module")
def agency(unrun, ran_twice, tmp_path_factory):
    """Two sound projects, of which one has run alone before, and three bad ones, after one `mmm run`."""
    agency = Company(tmp_path_factory.mktemp("agency"), None)
    ran_twice.copy_to(agency.folder / "brand-de")
    nameless = unrun.copy_to(agency.folder / CAFE).configure(tracking={}).folder / "mmm.yaml"
    nameless.write_text(nameless.read_text().replace("name: demo\n", ""))
    unrun.copy_to(agency.folder / "copy").configure(tracking={})
    (unrun.copy_to(agency.folder / "no_data").folder / "data" / "sales.csv").unlink()
    (unrun.copy_to(agency.folder / "class").folder / "mmm.yaml").write_text("sales: [")
    unrun.copy_to(agency.folder / ".old")
    (agency.folder / "notes").mkdir()
    agency.printed, agency.said = agency.mmm("run", "--jobs", "1", expect=2)
    return agency


@pytest.fixture
def moved(agency, tmp_path):
    return agency.copy_to(tmp_path / "agency")


def member(agency, name):
    return Company(agency.folder / name, None)


def test_bad_projects_fail_alone_and_say_why(agency):
    assert dict(re.findall(r"^(.*): (published|bad input)", agency.printed, re.M)) == {
        **dict.fromkeys([CAFE, "brand-de"], "published"),
        **dict.fromkeys(["class", "copy", "no_data"], "bad input"),
    }
    assert 'copy: mmm.yaml: the name "demo" belongs to the project in "brand-de"' in agency.said
    assert "class: mmm.yaml, line 1" in agency.said and "Traceback" not in agency.said
    assert member(agency, CAFE).whole_latest() != member(agency, "brand-de").whole_latest()


def test_check_refuses_a_name_that_a_run_would_refuse(agency):
    assert "belongs to" in str(CliRunner().invoke(app, ["check", str(agency.folder / "copy")]).exception)


def test_a_project_whose_process_is_killed_fails_alone(unrun, tmp_path):
    first = unrun.copy_to(tmp_path / "a")
    (unrun.copy_to(tmp_path / "b").folder / "data" / "sales.csv").unlink()
    with (
        FileLock(first.project.state / "raw" / "v1" / "lock"),
        Company(tmp_path, None).start("run", "--jobs", "1") as run,
    ):
        wait_for(lambda: Draft.abandoned(first.project), 300, "the first run")
        children = psutil.Process(run.pid).children()
        (refit,) = (fork for child in children for fork in child.children())
        refit.kill()
        assert (run.communicate()[0], run.returncode) == ("a: failed\nb: bad input\n", 1)


def test_one_store_has_an_experiment_and_a_model_for_each_with_the_runs_from_before_it_joined(agency):
    client = open_store(agency.folder / ".mmm")
    for folder, name, model, count in ((CAFE, CAFE, "Café _Nord_ _ Co", 2), ("brand-de", "demo", "demo", 6)):
        assert len(client.search_runs([client.get_experiment_by_name(name).experiment_id])) == count
        champion = client.get_model_version_by_alias(model, "champion")
        assert champion.tags["refit"] == member(agency, folder).whole_latest()


def test_a_command_on_one_member_reaches_the_shared_store(moved):
    project = member(moved, "brand-de").project
    earlier = manual.roll_back(project, None, "Bad export", print)
    champion = open_store(moved.folder / ".mmm").get_model_version_by_alias("demo", "champion")
    assert champion.tags["refit"] == earlier.id
    assert status_of(project.member).detail.endswith("Bad export")


def test_a_name_is_free_once_its_project_is_renamed_but_not_while_it_has_a_typo(moved):
    settings = moved.folder / "brand-de" / "mmm.yaml"
    sound = settings.read_text()
    settings.write_text(sound + "margn: 1")
    with pytest.raises(InputError, match="belongs to"):
        claim_name(member(moved, "copy").project)
    settings.write_text(sound.replace("name: demo", "name: de"))
    claim_name(member(moved, "copy").project)
    settings.write_text(sound)
    assert 'the project in "copy"' in status_of(moved.folder / "brand-de").detail


def test_the_summary_has_the_worst_first_with_the_cause(agency):
    table = pd.read_csv(io.StringIO(CliRunner().invoke(app, ["status", str(agency.folder), "--csv"]).stdout))
    assert table["state"].tolist() == ["bad input"] * 3 + ["published"] * 2
    table = table.set_index("project")
    assert "data/sales.csv" in table.loc["no_data", "detail"]
    assert table.loc[CAFE, "published_run"] == member(agency, CAFE).whole_latest() and table.loc[CAFE, "late"]


def test_a_project_shows_as_running_and_then_as_killed_with_its_last_run_still_published(company):
    with open_session(company.project) as refit:
        assert status_of(company.folder).state == "running"
    refit.draft.folder.mkdir()
    status = status_of(company.folder)
    assert (status.state, status.published_run) == ("failed", company.whole_latest())


def test_dagster_shows_the_summary_and_updates_it_only_when_it_changes(moved):
    overview = Catalogue(moved.folder).find("overview")

    def tick(cursor):
        return sensor_tick(overview, instance, cursor, "project_changes")

    with dg.DagsterInstance.from_config(str(dagster_home(Portfolio(moved.folder)))) as instance:
        first = tick(None)
        summary, check = first.asset_events
        assert (summary.metadata["published"].value, summary.metadata["bad input"].value) == (2, 3)
        assert not check.passed and not tick(first.cursor).asset_events
        for name in ("class", "copy", "no_data"):
            shutil.rmtree(moved.folder / name)
        assert tick(first.cursor).asset_events[1].passed
        for name in (PREFIX, "brand-de"):
            assert instance.get_latest_materialization_event(dg.AssetKey([name, "published"]))


def test_a_round_of_more_projects_than_one_tick_takes_still_counts_them_all(tmp_path):
    for number in range(150):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "mmm.yaml").touch()
    overview = Catalogue(tmp_path).find("overview")
    with dg.DagsterInstance.ephemeral() as instance:
        first, second = (sensor_tick(overview, instance, name="project_changes") for _ in range(2))
    assert not first.asset_events and second.asset_events[0].metadata["bad input"].value == 150


def test_each_project_has_a_lineage_a_job_a_schedule_and_a_sensor_of_its_own(moved):
    member(moved, "brand-de").configure(schedule={"day": "friday"})
    definitions = Catalogue(moved.folder).find("defs")
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    upstream = list(graph.upstream_key_iterator(dg.AssetKey([PREFIX, "calibrated_model"])))
    assert {key.path[0] for key in upstream} == {PREFIX} and sum(
        "anchor" in key.path for key in upstream
    ) == 2
    assert (len(definitions.jobs), len(definitions.schedules), len(definitions.sensors)) == (5, 5, 6)
    assert [each.job_name for each in definitions.schedules if "FRI" in each.cron_schedule] == [
        "refit_brand__de"
    ]


def test_a_run_reads_no_other_project(agency, monkeypatch):
    read = []
    monkeypatch.setattr(
        "mmm_assets.lineage.load_project", lambda path: read.append(path) or load_project(path)
    )
    assert Catalogue(agency.folder).find("project_brand__de").has_job("refit_brand__de")
    assert read == [agency.folder / "brand-de"]


@given(st.sets(st.text("aA1_- é.\n", min_size=1, max_size=5), min_size=2, max_size=30))
def test_any_folder_names_give_distinct_names_that_dagster_takes(folders):
    jobs = {Names(folder).job for folder in folders}
    assert len(jobs) == len(folders) and all(re.fullmatch(r"\w+", job, re.ASCII) for job in jobs)


def test_a_linked_project_is_a_member_under_the_name_of_the_link(unrun, tmp_path):
    (tmp_path / "acme").symlink_to(unrun.folder)
    Portfolio.at(tmp_path).adopt()
    assert load_project(tmp_path / "acme").home == tmp_path / ".mmm"
    assert unrun.project.home == unrun.folder / ".mmm"
    with pytest.raises(InputError, match=r"Name one project, such as .*acme"):
        load_project(tmp_path)


def test_half_a_cluster_is_refused_and_no_password_is_shown(monkeypatch):
    monkeypatch.setenv("MMM_BROKER_URL", "amqp://me:s3cret@127.0.0.1")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    with pytest.raises(InputError) as refused:
        on_cluster()
    assert len(refused.value.problems) == 5 and "s3cret" not in str(refused.value)


@pytest.mark.parametrize("served", ["", "brand-de"])
def test_quick_commands_and_the_definitions_import_neither_pymc_nor_mlflow(agency, served):
    script = """
import sys
from dagster._core.workspace.autodiscovery import loadable_targets_from_python_module
from mmm_pipeline.cli.main import app
for command in (["--help"], ["check"], ["anchors", "list"], ["status"]):
    assert not app(command, standalone_mode=False)
found = loadable_targets_from_python_module("mmm_assets.definitions", None)
print(len(found), {"pymc", "pytensor", "nutpie", "mlflow", "celery"} & set(sys.modules))
"""
    env = os.environ | {"MMM_PROJECT": str(agency.folder / served)}
    folder = agency.folder / "brand-de"
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.stdout.endswith(f"{1 if served else 6} set()\n"), done.stderr


def test_a_linked_project_that_has_run_is_a_member_by_its_real_path_until_the_link_goes(unrun, tmp_path):
    real, link = unrun.copy_to(tmp_path / "elsewhere"), tmp_path / "agency" / "acme"
    link.parent.mkdir()
    link.symlink_to(real.folder)
    Portfolio.at(link.parent).adopt()
    with open_session(load_project(link)):
        pass
    assert real.project.member == link
    assert real.copy_to(tmp_path / "copy").project.member is None
    link.unlink()
    assert real.project.member is None


def test_a_project_moved_to_another_folder_of_projects_takes_its_history_along(moved, tmp_path):
    (tmp_path / "other").mkdir()
    project = Company((moved.folder / "brand-de").rename(tmp_path / "other" / "brand-de"), None)
    Portfolio.at(tmp_path / "other").adopt()
    assert manual.sync(project.project, print)
    client = open_store(tmp_path / "other" / ".mmm")
    assert len(client.search_runs([client.get_experiment_by_name("demo").experiment_id])) == 6


def test_a_clash_of_names_is_refused_before_a_rollback_changes_anything(moved):
    twin = member(moved, "brand-de").copy_to(moved.folder / "twin")
    published = twin.whole_latest()
    with pytest.raises(InputError, match="belongs to"):
        manual.roll_back(twin.project, None, "Bad export", print)
    assert twin.whole_latest() == published


def test_a_command_typed_in_the_wrong_folder_adopts_nothing(unrun, company, tmp_path, monkeypatch):
    monkeypatch.chdir(unrun.copy_to(tmp_path / "home" / "demo").folder.parent)
    assert "Name that project" in str(CliRunner().invoke(app, ["run"]).exception)
    assert not (tmp_path / "home" / ".mmm").exists()
    (company.folder / "backup").mkdir()
    (company.folder / "mmm.yaml").rename(company.folder / "backup" / "mmm.yaml")
    assert Portfolio.at(company.folder) is None


def test_the_wait_for_a_cluster_outlasts_a_silent_webserver_and_ends_on_a_failure_with_no_retry(monkeypatch):
    failed = {"results": [{"id": "1", "status": "FAILURE", "tags": []}]}
    ask = Mock(side_effect=chain([dagster_client.DagsterError("Silent.")] * 3, repeat(failed)))
    monkeypatch.setattr(dagster_client, "ask", ask)
    monkeypatch.setattr(dagster_client, "_POLL_SECONDS", 0)
    assert list(dagster_client.as_they_end({"acme": "1"})) == [
        ("acme", dagster_client.Ended(("1",), "FAILURE"))
    ]
    ask.side_effect = dagster_client.DagsterError("Silent.")
    with pytest.raises(dagster_client.DagsterError, match="go on"):
        list(dagster_client.as_they_end({"acme": "1"}))
