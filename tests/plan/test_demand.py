"""Plans in which one channel creates the demand for another."""

from dataclasses import replace

import numpy as np
import pytest

from mmm_pipeline.analysis.plan import Planner, Projection
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.model.adjustments import Adjustments, Link
from tests.plan.known import EXACT, fit_of, hill_gain, panel_of, plan_of, tables_of

CURRENT, ROAS, SHARE, BEND = np.array([50.0, 20.0, 30.0]), np.array([1.5, 9.0, 2.0]), 0.6, 0.5
APART = fit_of(panel_of(dict(zip(("tv", "brand", "social"), CURRENT, strict=True))), ROAS, draws=4)


def linked(carryover=0.0):
    links = (Link("brand", ("tv",), (1.0,), carryover, BEND, SHARE, 0.1),)
    values = APART.all_values() | {"driven_share": np.tile([0, SHARE, 0], (APART.draws, 1))}
    return replace(APART, design=replace(APART.design, adjustments=Adjustments(links=links)), values=values)


def demand(tv):
    multiple = tv / CURRENT[0]
    return CURRENT[1] * (1 - SHARE + SHARE * multiple * (1 + BEND) / (1 + BEND * multiple))


@pytest.mark.parametrize("timing", ["keep", "month"])
def test_a_weak_driver_is_raised_for_the_demand_that_it_makes_as_a_grid_search_finds(timing):
    tv = np.linspace(25, 75, 5001)
    rivals = np.column_stack([tv, demand(tv), 100 - tv - demand(tv)])
    rivals = rivals[abs(rivals[:, 2] - 30) <= 15]
    best = rivals[hill_gain(CURRENT, ROAS, rivals).argmax()]

    plan = plan_of(linked(), max_move_untested=0.5, timing=timing, **EXACT)

    assert plan_of(APART, max_move_untested=0.5, **EXACT).planned[0] < CURRENT[0] < best[0]
    assert plan.planned == pytest.approx(best, rel=0.01)
    assert plan.gain.mean() == pytest.approx(hill_gain(CURRENT, ROAS, best), rel=0.01)
    assert tables_of(plan)[0].loc["brand", "limit"] == "demand"


@pytest.mark.parametrize("budget", [50, 150])
@pytest.mark.parametrize("timing", ["keep", "week"])
def test_at_another_budget_no_week_passes_its_demand(budget, timing):
    plan = plan_of(linked(carryover=0.5), budget=budget, timing=timing)
    assert plan.planned.sum() == pytest.approx(budget)
    for path in (plan.mix_path, plan.planned_path):
        assert path[..., 1] == pytest.approx(plan.projection.demand.of(path)[0][..., 1], rel=2e-3)
    assert abs(plan.planned[1] / CURRENT[1] - 1) < 0.35


def test_a_priced_calendar_lets_the_channel_follow_and_money_beyond_its_demand_buys_nothing():
    planner = Planner.of(Projection.of(linked(), PlanSettings()), PlanSettings())
    follows, stated = planner.priced({"tv": 25.0}), planner.priced({"tv": 25.0, "brand": 40.0})
    assert follows.planned == pytest.approx([25, demand(25), 30])
    assert follows.gain.mean() == pytest.approx(hill_gain(CURRENT, ROAS, follows.planned))
    assert (stated.planned[1], stated.gain.mean()) == pytest.approx((40, follows.gain.mean()))
    rules = PlanSettings(channels={"tv": {"lock": 25}})
    assert Planner.of(planner.projection, rules).unoptimised().planned == pytest.approx(follows.planned)


def test_a_lock_prevails_over_the_demand_and_no_move_is_made_that_would_starve_it():
    plan = plan_of(linked(), max_move_untested=0.5, channels={"brand": {"lock": "current"}})
    assert plan.planned[1] == pytest.approx(20)
    assert plan.gain.mean() >= 0
