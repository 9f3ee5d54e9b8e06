"""Faults that users of other tools met."""

from dataclasses import replace

import numpy as np
import pytest

from mmm_pipeline.errors import InputError
from tests.plan.known import FREE, fit_of, hill_gain, panel_of, plan_of, tables_of


@pytest.mark.parametrize(
    ("current", "roas"), [((10, 90), (0.3, 2)), ((10, 90), (0.1, 2)), ((70, 30), (2, 2))]
)
def test_an_s_shaped_and_a_concave_curve_agree_with_a_grid_search(current, roas):
    shape = {"half": (4.0, 1.0), "slope": (3.0, 1.0)}
    fit = fit_of(panel_of(dict(zip("sc", current, strict=True))), roas, half_saturation=(4, 1), slope=(3, 1))
    first = np.linspace(0, 100, 20_001)
    gains = hill_gain(current, roas, np.column_stack([first, 100 - first]), **shape)

    plan = plan_of(fit, **FREE)

    assert plan.planned[0] == pytest.approx(first[gains.argmax()], abs=0.05)
    assert plan.gain.mean() == pytest.approx(gains.max(), rel=1e-4)
    assert plan.gain.mean() > 0


def test_the_plan_crosses_the_flat_foot_of_an_s_curve_where_a_small_step_would_lose():
    fit = fit_of(panel_of({"s": 10, "c": 90}), (0.3, 2), half_saturation=(4, 1), slope=(3, 1))
    plan = plan_of(fit, **FREE)
    table, _ = tables_of(plan)
    assert table.loc["s", "marginal_roas_before"] < table.loc["c", "marginal_roas_before"]
    assert plan.planned[0] > 40


@pytest.mark.parametrize(("money", "outcome"), [(1e-3, 1), (100, 1), (1, 1e-3), (1, 100), (1e9, 1e-6)])
def test_units_of_spend_and_sales_do_not_change_the_shares(money, outcome):
    def shares(money, outcome):
        panel = panel_of({"a": 50 * money, "b": 30 * money, "c": 20 * money}, outcome=100.0 * outcome)
        plan = plan_of(
            fit_of(panel, np.array([2, 3, 2.5]) * outcome / money, spread=0.1), max_move_untested=0.5
        )
        assert plan.verdict == "move"
        return plan.planned / plan.planned.sum()

    assert shares(money, outcome) == pytest.approx(shares(1, 1), abs=1e-4)


def test_a_locked_channel_stays_and_the_others_take_the_extra_budget():
    fit = fit_of(panel_of({"a": 50, "b": 30, "c": 20}), (2, 3, 9), spread=0.05)
    plan = plan_of(fit, budget=120, max_move_untested=0.1, channels={"c": {"lock": "current"}})
    table, _ = tables_of(plan)
    assert table.loc["c", "planned_spend"] == table.loc["c", "current_spend"] == pytest.approx(20)
    assert table["change"].sum() == pytest.approx(20)
    assert table["limit"].tolist() == ["none", "untested move limit", "locked"]


def test_floors_above_the_budget_are_refused_with_the_gap():
    fit = fit_of(panel_of({"a": 300, "b": 200}), (2, 3))
    with pytest.raises(InputError, match="add up to 700 and the budget is 500, a gap of 200"):
        plan_of(fit, budget=500, channels={"a": {"floor": 400}, "b": {"floor": 300}})


def test_channels_that_never_spent_or_just_began_get_no_money_on_a_prior_alone():
    panel = panel_of({"a": 50, "b": 50, "never": 0, "new": 0})
    panel.spend[-1, 0, 3] = 5
    plan = plan_of(fit_of(panel, (1, 2, 500, 500), spread=0.1), budget=180, **FREE)
    table, _ = tables_of(plan)
    assert table["planned_spend"][["never", "new"]].tolist() == [0, 13 * 5]
    assert table["evidence"].tolist() == ["untested", "untested", "unmeasured", "unmeasured"]
    assert np.isfinite(table.select_dtypes("number")).all(axis=None)


def test_flighted_tv_locked_at_zero_counts_dark_weeks_and_keeps_past_carryover():
    panel = panel_of({"tv": 0, "search": 130})
    panel.spend[3::4, 0, 0] = 40
    # Straight lines, so that a unit of spend returns its ROAS whenever it lands.
    fit = fit_of(panel, (2, 3), carryover=(0.6, 1e-9), half_saturation=1e6)

    plan = plan_of(fit, baseline="latest", weeks=12, budget=120, channels={"tv": {"lock": 0}}, **FREE)

    assert plan.current[0] == 120
    assert plan.planned[0] == 0
    # Last week's burst goes on working under both plans, so only the plan's own three are lost.
    # Dropping either carryover would be off by a fifth. ROAS itself omits the end of history's tail.
    assert plan.gain.mean() == pytest.approx(-2 * 120, rel=0.03)
    without_last_burst = replace(panel, spend=panel.spend.copy())
    without_last_burst.spend[-1, 0, 0] = 0
    other = replace(fit, design=replace(fit.design, panel=without_last_burst), values=fit.all_values())
    assert (plan.response(fit, plan.planned[None]) > plan.response(other, plan.planned[None]))[0, :, 0].all()
