from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.analysis.changes import CAUSES, Basis, Solved, changes_findings
from mmm_pipeline.analysis.plan import make_plan
from mmm_pipeline.analysis.track_record import WEEKS, track_record_findings
from mmm_pipeline.model import Fit, fit_model
from mmm_pipeline.runs import published_run


def solved(basis, fit=None):
    fit = fit or fit_model(basis.panel, basis.settings.model, basis.anchors, calibrated=True)
    return Solved(
        basis, fit, pd.Series(make_plan(fit, basis.settings.plan).planned, list(fit.panel.channels))
    )


@pytest.fixture(scope="module")
def before(ran_once):
    run = published_run(ran_once.project)
    return solved(
        Basis(run.panel(), run.anchors(), run.settings(), "1"), Fit.load(run.posterior("calibrated"))
    )


def explain(before, fit=None, **changed):
    findings = changes_findings(before, solved(replace(before.basis, **changed), fit))
    table = findings.tables["changes"].set_index(["quantity", "channel"])
    assert np.allclose(table[list(CAUSES)].sum(axis=1), table["current"] - table["previous"])
    return table, findings.checks[0]


def with_section(settings, name, **values):
    return settings.model_copy(update={name: getattr(settings, name).model_copy(update=values)})


def test_another_seed_is_all_sampling_noise_and_leaves_the_best_plan_where_it_was(before):
    # Without the limit on the chance of a loss, which this business happens to sit on.
    settings = with_section(before.basis.settings, "plan", max_loss_chance=1.0)
    before = solved(replace(before.basis, settings=settings), before.fit)
    sampler = settings.model.sampler.model_copy(update={"seed": 7})
    table, jump = explain(before, settings=with_section(settings, "model", sampler=sampler))
    assert table.loc["roas", "change"].all() and table["change"].equals(table["sampling_noise"])
    plan = table.loc["planned_spend"]
    assert plan["change"].abs().sum() < 0.03 * plan["current"].sum() and jump.status == "pass"


def test_near_the_limit_on_losses_another_seed_shifts_the_default_plan_and_does_not_flip_it(before):
    rules, model = before.basis.settings.plan, before.basis.settings.model.with_sampler(seed=7)
    whole = make_plan(before.fit, rules.changed({"max_loss_chance": 1.0}))
    other = make_plan(fit_model(before.basis.panel, model, before.basis.anchors, calibrated=True), rules)
    assert (
        np.abs(other.planned - before.planned_spend).sum() < 0.5 * np.abs(whole.planned - whole.current).sum()
    )


def test_a_new_budget_moves_the_plan_alone_and_is_put_down_to_settings(before):
    budget = 1.05 * before.planned_spend.sum()
    table, _ = explain(
        before, before.fit, settings=with_section(before.basis.settings, "plan", budget=budget)
    )
    assert not table.loc["roas", "change"].any()
    assert table.loc["planned_spend", "settings"].sum() == pytest.approx(budget / 21, rel=0.2)


def test_spend_restated_in_another_unit_gets_the_blame_though_an_anchor_changed_too(before, ran_once):
    longer = replace(ran_once.business.panel, spend=ran_once.business.panel.spend * [1, 1, 0.001])
    first, second = before.basis.anchors
    table, _ = explain(
        before, panel=longer, anchors=(first, replace(second, estimate=1.05 * second.estimate))
    )
    radio = table.loc["planned_spend", "radio"]
    assert radio["restated_history"] / radio["change"] == pytest.approx(1, abs=0.01)


def test_sales_restated_tenfold_are_a_jump(before):
    unanchored = solved(replace(before.basis, anchors=()))
    panel = before.basis.panel
    table, jump = explain(unanchored, panel=replace(panel, outcome=10 * panel.outcome))
    assert table.loc["roas", "restated_history"].equals(table.loc["roas", "change"])
    assert jump.status == "fail" and jump.detail.count("the data alone") == 3


def test_a_renamed_channel_leaves_the_others_explained(before):
    panel = replace(before.basis.panel, channels=("affiliates", "banners", "radio"))
    table, jump = explain(before, panel=panel, anchors=before.basis.anchors[:1])
    assert table.loc["roas"].index.tolist() == ["affiliates", "radio"]
    assert np.isfinite(table.to_numpy()).all() and jump.status == "pass"


def test_the_track_record_keeps_old_forecasts_and_flags_a_model_that_keeps_missing(before, ran_once):
    panel = ran_once.business.panel
    fits = {f"run {n}": before.fit for n in range(2)}
    first = track_record_findings(fits, {}, panel, (), 0.9)
    assert len(first.tables[WEEKS]) == 8 and first.checks[0].status == "pass"

    quarter = before.fit.future_panel(np.repeat(panel.spend[99:100], 13, axis=0))
    arrays = {
        name: np.concatenate([getattr(panel, name)[:100], getattr(quarter, name)])
        for name in ("spend", "control_values")
    }
    boom = np.concatenate([panel.outcome[:100], np.full((13, 1), 3 * panel.outcome.max())])
    longer = replace(panel, weeks=panel.weeks[:100].append(quarter.weeks), outcome=boom, **arrays)
    later = track_record_findings({"run 1": before.fit}, first.tables, longer, (), 0.9)
    kept = later.tables[WEEKS].query("model_run == 'run 0'")
    assert (
        kept["predicted"].tolist() == first.tables[WEEKS].query("model_run == 'run 0'")["predicted"].tolist()
    )
    assert not later.tables[WEEKS]["covered"].any() and later.checks[0].status == "review"
