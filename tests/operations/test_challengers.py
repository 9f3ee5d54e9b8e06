"""Challengers beside the two models: other settings, a user's own PyMC-Marketing model, and ones that fail."""

from dataclasses import replace
from datetime import timedelta

import dagster as dg
import numpy as np
import pytest
from mmm_assets import build_definitions

from mmm_pipeline.anchors import Anchor
from mmm_pipeline.challengers.arms import Arms
from mmm_pipeline.config import Settings
from mmm_pipeline.errors import InputError
from mmm_pipeline.tracking.store import open_store

MODEL = {"validation": {"origins": 1, "specifications": False}, "sampler": {"draws": 600}}
OWN_CODE = """
import os, time

def __getattr__(name):
    # Here, since the function is looked up before PyMC-Marketing takes its time to load.
    if name == "crashes":
        os._exit(7)
    if name == "hangs":
        time.sleep(600)
    raise AttributeError(name)
"""
CHALLENGERS = {
    "twin": {"model": {}},
    "blind": {"model": {"bias_terms": False}, "anchors": False},
    "typo": {"model": {"channels": {"tv": {"max_lag": 4}}}},
    "absent": {"function": "own_code:biuld"},
    "crashes": {"function": "own_code:crashes"},
    "hangs": {"function": "own_code:hangs", "timeout_minutes": 0.005},
}


@pytest.fixture(scope="module")
def challenged(ran_twice, refit, tmp_path_factory):
    company = ran_twice.copy_to(tmp_path_factory.mktemp("challenged") / "project")
    (company.folder / "own_code.py").write_text(OWN_CODE)
    company.outcome = refit(company.configure(model=MODEL, challengers=CHALLENGERS))
    return company


def test_challengers_that_fail_are_named_and_the_run_is_published(challenged):
    run = challenged.outcome.run
    assert challenged.outcome.action == "published" and challenged.whole_latest() == run.id
    failed = run.table("challengers").query("status == 'failed'").set_index("model")["detail"]
    causes = {"absent": "biuld", "crashes": "exit code 7", "hangs": "timeout_minutes", "typo": '"tv"'}
    assert {name: cause in failed[name] for name, cause in causes.items()} == dict.fromkeys(
        failed.index, True
    )
    assert "AttributeError" in (challenged.project.state / "challengers" / "absent.log").read_text()
    check = run.table("checks").set_index("check").loc["challengers"]
    assert check["status"] == "review" and all(name in check["detail"] for name in causes)


def test_a_challenger_that_is_one_of_the_two_models_gets_that_models_scores(challenged):
    run = challenged.outcome.run
    scores = run.table("challengers").set_index("model")[["anchors_used", "crps", "mape", "anchor_miss"]]
    assert scores.loc["twin"].tolist() == pytest.approx(scores.loc["calibrated"].tolist(), rel=0.02)
    assert scores.loc["blind"].tolist() == pytest.approx(scores.loc["naive"].tolist(), rel=0.15)
    assert (
        scores.at["calibrated", "crps"] == run.table("backtests").set_index("model").at["calibrated", "crps"]
    )
    audit = run.table("anchor_audit")
    misses = (audit["predicted_without"] - audit["estimate"]).abs() / audit["se"]
    assert scores.at["calibrated", "anchor_miss"] == pytest.approx(misses.mean())
    assert challenged.sql("SELECT count(DISTINCT model) FROM challenger_roas") == [(4,)]


def test_each_challenger_is_an_asset_and_a_run_in_mlflow(challenged):
    run = challenged.outcome.run
    graph = build_definitions(challenged.folder).resolve_asset_graph()
    assert {dg.AssetKey(["challenger", name]) for name in CHALLENGERS} < graph.get(
        dg.AssetKey("model_comparison")
    ).parent_keys
    client = open_store(challenged.project.state)
    found = client.search_runs(
        [client.get_experiment_by_name("demo").experiment_id], f"tags.refit = '{run.id}'"
    )
    logged = {each.data.tags["model"]: each for each in found}
    assert len(found) == len(logged) == 2 + len(CHALLENGERS)
    assert (logged["twin"].info.status, logged["crashes"].info.status) == ("FINISHED", "FAILED")
    for metric in ("roas/radio", "out_of_time/crps", "held_out/anchor_miss"):
        assert logged["twin"].data.metrics[metric] == pytest.approx(
            logged["calibrated"].data.metrics[metric], 0.02
        )
    assert [logged[name].data.params["model.bias_terms"] for name in ("twin", "blind")] == ["True", "False"]
    assert client.get_model_version_by_alias("demo", "champion").run_id == logged["calibrated"].info.run_id


def test_a_challenger_changes_only_what_it_names_even_once_stored(unrun, tmp_path):
    model = {"max_lag": 4, "priors": {"roas": "90% between 1 and 4"}, "channels": {"radio": {"max_lag": 2}}}
    changes = {"priors": {"roas": 2}, "channels": {"radio": {"carryover": "delayed"}}, "sampler": {"seed": 5}}
    company = unrun.copy_to(tmp_path / "project").configure(
        model=model, challengers={"a": {"model": changes}}
    )
    stored = Settings.model_validate_json(company.project.settings.model_dump_json())
    both = model | changes | {"channels": {"radio": {"max_lag": 2, "carryover": "delayed"}}}
    assert (
        stored.challengers["a"].applied_to(stored.model)
        == company.configure(model=both).project.settings.model
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"a": {"model": {"max_lags": 4}}}, 'Did you mean "max_lag"'),
        ({"a": {}}, "either model"),
        ({"a": {"model": {"validation": {"origins": 1}}}}, "same backtests"),
        ({"a": {"function": "my_mmm.py:build"}}, "my_mmm:build"),
        ({"naive": {"model": {}}}, "another name"),
        ({"S curves": {"model": {}}}, "underscores"),
    ],
)
def test_a_slip_in_a_challengers_settings_is_refused_with_its_line(unrun, tmp_path, typed, message):
    with pytest.raises(InputError, match=rf"mmm\.yaml, line \d+.*{message}"):
        _ = unrun.copy_to(tmp_path / "project").configure(challengers=typed).project


@pytest.mark.parametrize("metric", ["roas", "cpa", "lift"])
def test_the_arms_of_a_test_differ_in_its_weeks_and_give_its_result_on_its_own_scale(unrun, metric):
    panel = unrun.business.panel
    start = panel.first_day + timedelta(weeks=40)
    dates = start, start + timedelta(days=41), start + timedelta(days=69)
    anchor = Anchor("test", ("display",), metric, 1.0, 0.1, *dates, spend_low=0.5, spend_high=1.5)
    arms = Arms.of(anchor, panel)
    # A straight curve and no carryover: a ROAS of 3, wherever the money goes.
    extra = 3 * (arms.high - arms.low).sum(axis=(1, 2))[None]
    expected = {"roas": 3, "cpa": 1 / 3, "lift": 3 * panel.spend[40:46, 0, 1].sum()}[metric]
    assert arms.result(extra) == pytest.approx(expected)
    paused = replace(panel, spend=np.where(arms.high > arms.low, 0, panel.spend))
    restored = Arms.of(replace(anchor, spend_low=0, spend_high=1, recorded="low"), paused)
    around = panel.spend[[*range(36, 40), *range(46, 50)], 0, 1].mean()
    assert restored.high[40:46, 0, 1] == pytest.approx(around) and not restored.low[40:46, 0, 1].any()
