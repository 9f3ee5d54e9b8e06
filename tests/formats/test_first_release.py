"""A project that release 1a89bce made opens whole, and goes on."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.ledger import history_table
from mmm_pipeline.operations.status import status_of
from mmm_pipeline.runs import MODELS, decisions, published_run, stored_runs
from mmm_pipeline.runs.integrity import damaged_files
from mmm_pipeline.tracking.addresses import tracking_uri
from mmm_pipeline.tracking.store import open_store
from tests.support.deployment import QUICK, Company

HERE = Path(__file__).parent
THEN = json.loads((HERE / "1a89bce.json").read_bytes())


def unpack(folder):
    with tarfile.open(HERE / "1a89bce.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Company(folder / "acme", None)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("old"))


@pytest.fixture(scope="module")
def continued(tmp_path_factory):
    """The project after a further week, which repeats the figures of the week before the last."""
    company = unpack(tmp_path_factory.mktemp("continued"))
    for name in ("sales", "spend"):
        path = company.folder / "data" / f"{name}.csv"
        table = pd.read_csv(path, parse_dates=["week"])
        repeated = table[table["week"] == table["week"].max() - pd.Timedelta(weeks=1)]
        added = repeated.assign(week=repeated["week"] + pd.Timedelta(weeks=2))
        pd.concat([table, added]).to_csv(path, index=False)
    company.configure(model=QUICK).mmm("run")
    return company


def forecast_of(company, model_uri):
    open_store(company.project.state)
    import mlflow

    panel = company.folder / "out" / "runs" / THEN["published"] / "panel.csv"
    mlflow.set_tracking_uri(tracking_uri(company.project.state))
    try:
        model = mlflow.pyfunc.load_model(model_uri)
    finally:
        mlflow.set_tracking_uri(None)
    return model.predict(pd.read_csv(panel).tail(2).drop(columns=["week", "outcome"]))["outcome"].tolist()


def test_its_runs_and_releases_are_whole(old):
    first, second = stored_runs(old.project)
    assert old.whole_latest() == first.id == THEN["published"]
    assert [each.action for each in decisions(old.project)] == ["published", "published", "rolled back"]
    assert damaged_files(first, published=True) == damaged_files(second) == []
    assert status_of(old.folder).detail == "Rolled back by analyst: The export was incomplete."
    assert second.settings().name == "acme" and second.panel().channels == ("affiliates", "display")
    assert sorted(second.table("anchors")["status"]) == ["live", "pending"]
    assert [anchor.id for anchor in second.anchors()] == ["display_2024_01_08"]


@pytest.mark.parametrize("model", MODELS)
def test_its_posteriors_mean_what_they_meant(old, model):
    for run in stored_runs(old.project):
        fit, roas = run.fit(model), run.table("roas").query("model == @model")
        assert np.median(fit.roas, axis=0) == pytest.approx(roas["roas"].to_numpy())
        assert fit.baseline_draws().mean() == pytest.approx(THEN["mean_baseline"][f"{run.id}/{model}"])


def test_every_view_has_the_rows_that_it_had(old):
    assert {view: old.sql(f"SELECT count(*) FROM {view}")[0][0] for view in THEN["rows"]} == THEN["rows"]


def test_its_champion_predicts_what_it_predicted(old):
    assert forecast_of(old, "models:/acme@champion") == pytest.approx(THEN["forecast"], rel=0.01)


def test_a_new_run_is_compared_with_its_published_run_and_published(continued):
    new = stored_runs(continued.project)[-1]
    assert published_run(continued.project) == new and continued.whole_latest() == new.id
    assert new.record.compared_with == THEN["published"] and not new.table("changes").empty
    assert continued.sql("SELECT count(DISTINCT run_id) FROM roas") == [(3,)]
    assert status_of(continued.folder).state == "published"


def test_a_new_run_leaves_the_stored_runs_as_they_were(old, continued):
    for path in (path for path in (old.folder / "out" / "runs").rglob("*") if path.is_file()):
        assert (continued.folder / path.relative_to(old.folder)).read_bytes() == path.read_bytes()


def test_the_anchors_history_and_the_raw_rows_go_on(old, continued):
    history = history_table(continued.project)
    assert history["event"].tolist() == ["added", "added", "changed"]
    pd.testing.assert_frame_equal(history, history_table(old.project))
    for view in ("raw_rows", "raw_weekly", "raw_loads", "raw_restatements"):
        before = old.sql(f"SELECT * FROM {view}")
        columns = ", ".join(f'"{name}"' for name, *_ in old.sql(f"DESCRIBE {view}"))
        assert before and set(before) <= set(continued.sql(f"SELECT {columns} FROM {view}"))
    assert continued.sql("SELECT count(*) FROM raw_restatements") == [(THEN["rows"]["raw_restatements"],)]


def test_mlflow_keeps_its_runs_and_versions_and_gains_a_champion(continued):
    client = open_store(continued.project.state)
    runs = client.search_runs([client.get_experiment_by_name("acme").experiment_id])
    champion = client.get_model_version_by_alias("acme", "champion")
    assert (len(runs), int(champion.version), champion.tags["refit"]) == (6, 3, continued.whole_latest())
    assert forecast_of(continued, "models:/acme/1") == pytest.approx(THEN["forecast"], rel=0.01)
    statuses = {run.data.tags["refit"]: run.data.tags["status"] for run in runs}
    assert [statuses[refit] for refit in sorted(statuses)] == ["published", "withdrawn", "published"]
