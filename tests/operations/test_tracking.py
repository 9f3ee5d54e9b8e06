import shutil
import socket
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from alembic.script import ScriptDirectory
from mmm_assets.launch import execute

from mmm_pipeline.errors import InputError
from mmm_pipeline.model import Fit
from mmm_pipeline.operations import manual
from mmm_pipeline.refit import open_session
from mmm_pipeline.runs import published_run, stored_runs
from mmm_pipeline.tracking import enqueue
from mmm_pipeline.tracking import store as own_store
from mmm_pipeline.tracking.addresses import tracking_uri
from mmm_pipeline.tracking.names import metric_labels
from mmm_pipeline.tracking.outbox import waiting
from mmm_pipeline.tracking.predictor import Predictor
from mmm_pipeline.tracking.store import open_store


def logged(company):
    """The MLflow runs by refit and model."""
    client = open_store(company.project.state)
    runs = client.search_runs([client.get_experiment_by_name("demo").experiment_id])
    found = {(run.data.tags["refit"], run.data.tags["model"]): run for run in runs}
    assert len(found) == len(runs)
    return client, found


def champion(client):
    return client.get_model_version_by_alias("demo", "champion").tags["refit"]


def sync_here(company):
    from mmm_pipeline.tracking.sync import sync_outbox

    return sync_outbox(open_store(company.project.state), company.project)


def test_each_model_of_each_week_is_a_flat_run_with_the_same_metrics(ran_twice):
    client, runs = logged(ran_twice)
    second = stored_runs(ran_twice.project)[1]
    assert len(runs) == 4 and len({frozenset(run.data.metrics) for run in runs.values()}) == 1
    calibrated, naive = runs[second.id, "calibrated"], runs[second.id, "naive"]
    for row in second.table("roas").itertuples():
        assert runs[second.id, row.model].data.metrics[f"roas/{row.channel}"] == row.roas
    assert (
        calibrated.data.tags["anchor_set"]
        == second.record.anchors_fingerprint
        != naive.data.tags["anchor_set"]
    )
    assert all(f"{a.id}@{a.revision}" in calibrated.data.tags["anchors"] for a in second.anchors())
    assert f"/runs/{second.record.dagster_run_id}" in calibrated.data.tags["mlflow.note.content"]
    assert (
        calibrated.data.params["model.sampler.draws"] == "600"
        and calibrated.data.tags["status"] == "published"
    )
    digests = {used.dataset.name: used.dataset.digest for used in calibrated.inputs.dataset_inputs}
    assert digests == {"panel": second.record.data_fingerprint, "anchors": second.record.anchors_fingerprint}
    artifacts = {artifact.path for artifact in client.list_artifacts(calibrated.info.run_id)}
    assert {"report.html", "plan.xlsx", "plots", "tables", "model"} <= artifacts
    assert champion(client) == second.id


def test_the_champion_of_a_moved_project_predicts_the_outcome_of_a_spend_table(ran_twice, tmp_path):
    company = ran_twice.copy_to(tmp_path / "moved é")
    client = open_store(company.project.state)
    import mlflow

    assert "moved" in client.get_model_version_by_alias("demo", "champion").source
    mlflow.set_tracking_uri(tracking_uri(company.project.state))
    try:
        model = mlflow.pyfunc.load_model("models:/demo@champion")
    finally:
        mlflow.set_tracking_uri(None)
    coming = company.business.panel.to_frame()[102:]
    predicted = model.predict(coming.drop(columns="outcome"))
    assert np.allclose(predicted["outcome"], coming["outcome"], rtol=0.25)
    assert (
        model.predict(coming[["affiliates", "display", "radio"]] * 0)["outcome"] < predicted["outcome"]
    ).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.rename(columns={"radio": "Radio"}), 'Did you mean "radio"'),
        (lambda table: table.assign(radio=np.nan), "blank"),
        (lambda table: table.assign(radio=-50_000), '"radio", row 1: "-50000" is negative'),
        *(
            (lambda table, cell=cell: table.assign(radio=cell), f'"radio", row 1: "{cell}" is not a plain')
            for cell in (np.inf, -np.inf, "1,000", "1.000", "nan", "5k", True)
        ),
        (lambda table: pd.concat([table, table["radio"]], axis=1), "twice"),
        (lambda table: table.assign(week="02/12/2024"), "not a date"),
        (
            lambda table: table.assign(week=pd.Timestamp("2020-01-06")),
            "one row for each week from 2024-12-02",
        ),
    ],
)
def test_a_spend_table_that_does_not_fit_is_refused_with_the_cause(ran_once, change, message):
    predictor = Predictor(Fit.load(published_run(ran_once.project).posterior("calibrated")))
    with pytest.raises(InputError, match=message):
        predictor.predict(change(pd.DataFrame({"affiliates": [1.0], "display": 1.0, "radio": 1.0})))


def test_a_spend_typed_as_plain_text_predicts_as_the_number_does(ran_once):
    predictor = Predictor(Fit.load(published_run(ran_once.project).posterior("calibrated")))
    table = pd.DataFrame({"affiliates": [1000.5], "display": 0, "radio": 20_000})
    pd.testing.assert_frame_equal(predictor.predict(table.astype(str)), predictor.predict(table))


def test_a_store_is_migrated_by_an_upgrade_of_mlflow_that_adds_no_table(ran_twice, tmp_path, monkeypatch):
    company, original = ran_twice.copy_to(tmp_path / "project"), ScriptDirectory.__init__
    with closing(sqlite3.connect(company.project.state / "mlflow.db")) as store:
        (head,) = store.execute("SELECT version_num FROM alembic_version").fetchone()
    newer = tmp_path / "newer"
    newer.mkdir()
    migration = f"from alembic import op\nrevision, down_revision = 'newer', '{head}'\ndef upgrade():\n"
    migration += "    op.execute('ALTER TABLE runs ADD COLUMN added TEXT')\n"

    def with_the_migration(scripts, folder, **options):
        original(scripts, folder, **options | {"version_locations": [f"{folder}/versions", str(newer)]})

    with monkeypatch.context() as patch:
        patch.setattr(ScriptDirectory, "__init__", with_the_migration)
        patch.setattr(own_store, "_revisions", own_store._revisions.__wrapped__)
        (newer / "newer.py").write_text(migration + "    raise OSError('cut short')\n")
        with pytest.raises(OSError, match="cut short"):
            open_store(company.project.state)
        (newer / "newer.py").write_text(migration)
        client, runs = logged(company)
    assert len(runs) == 4 and champion(client) == published_run(company.project).id
    with closing(sqlite3.connect(company.project.state / "mlflow.db")) as store:
        assert store.execute("SELECT count(*) FROM runs WHERE added IS NULL").fetchone() == (4,)
    with pytest.raises(InputError, match="newer MLflow"):
        open_store(company.project.state)


@pytest.mark.parametrize("syncs", [1, 2], ids=["cut short", "overwritten inside"])
def test_a_damaged_store_is_made_again_with_every_run(ran_twice, tmp_path, syncs):
    company, said = ran_twice.copy_to(tmp_path / "project"), []
    database = company.project.state / "mlflow.db"
    with closing(sqlite3.connect(database)) as store:
        (page,) = store.execute("SELECT rootpage FROM sqlite_master WHERE name = 'runs'").fetchone()
    with database.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.truncate() if syncs == 1 else file.write(b"\xff" * 4096)
    assert [manual.sync(company.project, said.append) for _ in range(syncs)][-1]
    client, runs = logged(company)
    assert len(runs) == 4 and champion(client) == published_run(company.project).id
    assert any("store was damaged" in notice for notice in said)


def test_lost_artifacts_are_logged_again(ran_twice, tmp_path):
    company = ran_twice.copy_to(tmp_path / "project")
    shutil.rmtree(company.project.state / "mlflow-artifacts")
    sync_here(company)
    client, runs = logged(company)
    assert [len(client.list_artifacts(run.info.run_id, "model")) for run in runs.values()] == [2] * 4


def test_a_rollback_moves_the_champion_and_pruning_reaches_mlflow(ran_twice, tmp_path):
    company = ran_twice.copy_to(tmp_path / "project").configure(tracking={"mlflow": False})
    first, second = stored_runs(company.project)
    manual.roll_back(company.project, None, "Bad export", print)
    second.posterior("calibrated").unlink()
    enqueue(company.project, second.id)
    sync_here(company)
    client, runs = logged(company)
    assert champion(client) == first.id and runs[second.id, "naive"].data.tags["reason"] == "Bad export"
    assert not client.list_artifacts(runs[second.id, "calibrated"].info.run_id, "model")
    original, own = logged(ran_twice)
    assert original.list_artifacts(own[second.id, "calibrated"].info.run_id, "model")


def test_logging_that_was_cut_short_is_done_again_once(ran_twice, tmp_path):
    company = ran_twice.copy_to(tmp_path / "project")
    with closing(sqlite3.connect(company.project.state / "mlflow.db")) as store, store:
        store.execute("UPDATE runs SET status = 'RUNNING' WHERE name LIKE 'naive%'")
    for run in stored_runs(company.project):
        enqueue(company.project, run.id)
    sync_here(company)
    assert [run.info.status for run in logged(company)[1].values()] == ["FINISHED"] * 4


def test_an_unattended_run_on_newer_data_is_published_though_they_are_late_and_mlflow_never_answers(
    company, webhook, monkeypatch
):
    company.export(101).configure(tracking={"timeout_seconds": 1}, gate={"webhook": webhook.url})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with open_session(company.project) as session:
            session.unattended = True
            outcome = execute(session)
    assert outcome.action == "published" and company.whole_latest() == outcome.run.id
    assert any("mmm sync" in notice for notice in outcome.notices)
    assert outcome.run.id in waiting(company.project)
    assert [event["status"] for event in webhook.events] == ["late"]


def test_any_channel_name_gives_a_metric_name_of_its_own_that_mlflow_takes(ran_twice):
    open_store(ran_twice.project.state)
    from mlflow.utils.validation import _validate_metric_name

    names = ["zeta", "tv 2", "Télé (FR) & Co", "Télé [FR] + Co", "..", "a/../b", "a_.._b", "=1+1", "x" * 300]
    labels = metric_labels(names)
    assert len(set(labels.values())) == len(names) and labels["tv 2"] == "tv 2"
    for label in labels.values():
        _validate_metric_name(f"marginal_roas/{label}")
