"""Forecasts, goals and pacing, on a real fit of a business whose later weeks are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.analysis.plan import Planner, Projection, describe
from mmm_pipeline.analysis.plan.adoption import adopted_from
from mmm_pipeline.analysis.plan.pacing import pacing_findings
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.config.plan import AdoptedPlan, PlanSettings
from mmm_pipeline.model import quick_fits
from mmm_pipeline.panel import Panel

RNG, WEEK, KNOWN = np.random.default_rng(0), np.arange(169), 156
# A control that is high at the end of each year, and that also wanders.
TRAFFIC = 100 + 60 * (WEEK % 52 >= 39) + 8 * np.sin(WEEK / 5) + RNG.normal(0, 2, len(WEEK))
SPEND = RNG.uniform(20, 180, (len(WEEK), 1, 2))
SALES = 20 * TRAFFIC + np.sqrt(100 * SPEND[:, 0]) @ [2, 5] + RNG.normal(0, 20, len(WEEK))
PANEL = Panel(
    pd.date_range("2022-01-03", periods=len(WEEK), freq="7D"), ("tv", "search"), SALES[:, None], SPEND,
    controls=("traffic",), control_values=TRAFFIC[:, None, None],
)  # fmt: skip
REAL_SPEND = dict(zip(PANEL.channels, map(tuple, SPEND[KNOWN:, 0].T), strict=True))
GIVEN = [{"control": "traffic", "week": PANEL.weeks[i].date(), "value": TRAFFIC[i]} for i in WEEK[KNOWN:]]


@pytest.fixture(scope="module")
def fits():
    """Before the quarter, and six weeks into it."""
    return quick_fits(
        [(PANEL.select_weeks(slice(KNOWN + more)), ModelSettings(), (), False) for more in (0, 6)]
    )


def planner(fit, **settings):
    rules = PlanSettings(**settings)
    return Planner.of(Projection.of(fit, rules), rules)


def total_of(plan):
    return describe(plan, 0.9).tables["forecast_summary"].set_index("plan").loc["planned"]


def test_an_unknown_control_is_forecast_with_doubt_and_a_known_one_removes_it(fits):
    blind, told = (planner(fits[0], future=future).priced(REAL_SPEND) for future in (None, GIVEN))
    actual, wide, narrow = SALES[KNOWN:].sum(), total_of(blind), total_of(told)
    assert wide["outcome"] == pytest.approx(actual, rel=0.1)  # Last quarter's traffic would add 40%.
    assert narrow["outcome"] == pytest.approx(actual, rel=0.03)
    assert wide["outcome_low"] < actual < wide["outcome_high"]
    assert narrow["outcome_high"] - narrow["outcome_low"] < 0.7 * (wide["outcome_high"] - wide["outcome_low"])
    said = [describe(plan, 0.9).tables["plan_assumptions"].iloc[-1]["assumption"] for plan in (blind, told)]
    assert said[0].startswith("forecast: as in the same weeks")
    assert said[1] == "given"


def test_a_known_value_in_other_units_is_sent_for_review(fits):
    plan = planner(fits[0], future=[GIVEN[0] | {"value": 100_000}]).unoptimised()
    assert {check.check: check.status for check in describe(plan, 0.9).checks}["plan_future"] == "review"


def test_a_later_plan_has_its_own_weeks_and_every_total_agrees(fits):
    tables = describe(
        planner(fits[0], start="2025-04-01", end="2025-06-30", budget_change=0.2).best(), 0.9
    ).tables
    summary, totals = tables["plan_summary"].iloc[0], tables["forecast_summary"].set_index("plan")
    assert [summary["start"], summary["end"]] == [pd.Timestamp("2025-03-31"), pd.Timestamp("2025-06-29")]
    by_week = tables["forecast"].groupby("plan")[["outcome", "spend"]].sum()
    assert by_week.to_numpy() == pytest.approx(totals[["outcome", "spend"]].to_numpy())
    assert totals["outcome"].diff()["planned"] == pytest.approx(summary["gain_in_period"])
    assert summary["gain_in_period"] + summary["gain_after"] == pytest.approx(tables["plan"]["gain"].sum())
    for name in ("plan", "plan_months", "plan_weeks"):
        assert tables[name]["planned_spend"].sum() == pytest.approx(totals.loc["planned", "spend"])


@pytest.mark.parametrize("change", [-0.3, 0.5])
def test_the_least_spend_for_a_goal_is_the_budget_whose_best_plan_just_reaches_it(fits, change):
    known = planner(fits[0], budget_change=change).best()
    aim = {"objective": "target_outcome", "goal": total_of(known)["outcome"]}
    even, surer = planner(fits[0], **aim).best(), planner(fits[0], min_goal_chance=0.6, **aim).best()
    assert even.planned == pytest.approx(known.planned, rel=0.005)
    assert total_of(even)["outcome"] >= aim["goal"]
    assert total_of(surer)["goal_chance"] == pytest.approx(0.6, abs=0.01)
    assert surer.planned.sum() > even.planned.sum()


def test_a_goal_beyond_the_budget_is_reported_and_one_that_needs_no_media_gets_none(fits):
    far, near = (
        planner(fits[0], objective="target_outcome", goal=goal, budget=3000).best() for goal in (1e6, 1)
    )
    assert (far.target_met, far.planned.sum()) == (False, pytest.approx(3000))
    assert "short of its goal of 1,000,000" in describe(far, 0.9).checks[0].detail
    assert (near.target_met, near.planned.sum()) == (True, 0)


def paced(fits, plan):
    adopted = AdoptedPlan.model_validate_json(adopted_from(plan, "run", "Q1", 0.9).model_dump_json())
    return [pacing_findings(fit, PlanSettings(adopted=adopted), 0.9) for fit in fits]


def test_pacing_counts_what_has_happened_and_replans_the_rest_of_the_budget(fits):
    plan = planner(fits[0], goal=SALES[KNOWN:].sum(), budget=4000, timing="week").best()
    before, later = paced(fits, plan)
    fresh, summary = (each.tables["pacing_summary"].iloc[0] for each in (before, later))
    assert (fresh["status"], fresh["goal_chance"]) == (
        "not started",
        pytest.approx(fresh["adopted_goal_chance"]),
    )
    assert before.tables["pacing_plan"]["planned_spend"].to_numpy() == pytest.approx(
        plan.planned_path.ravel(), rel=0.03
    )

    spent = SPEND[KNOWN : KNOWN + 6].sum()
    assert (summary["status"], summary["weeks_passed"], summary["spent"]) == (
        "under way",
        6,
        pytest.approx(spent),
    )
    assert summary["outcome_to_date"] == pytest.approx(SALES[KNOWN : KNOWN + 6].sum())
    assert summary["outcome_high"] - summary["outcome_low"] < 0.8 * (
        fresh["outcome_high"] - fresh["outcome_low"]
    )
    assert later.tables["pacing_plan"]["planned_spend"].sum() == pytest.approx(4000 - spent)
    assert later.tables["pacing_plan"]["week"].min() == PANEL.weeks[KNOWN + 6]
    assert summary["replanned_outcome"] > summary["outcome"]
    assert later.checks[0].status == "review"
    assert f"{spent:,.0f} has been spent" in later.checks[0].detail


def test_a_plan_that_was_followed_is_on_pace_and_one_that_is_over_has_its_actuals(fits):
    assert paced(fits, planner(fits[0]).priced(REAL_SPEND))[1].checks[0].status == "pass"
    summary = paced(fits, planner(fits[0], weeks=4, goal=1).best())[1].tables["pacing_summary"].iloc[0]
    assert (summary["status"], summary["goal_chance"]) == ("over", 1)
    assert summary["outcome"] == pytest.approx(SALES[KNOWN : KNOWN + 4].sum())


def test_an_adopted_plan_for_other_channels_asks_for_a_look_and_stops_nothing(fits):
    renamed = replace(
        fits[1], design=replace(fits[1].design, panel=replace(fits[1].panel, channels=("a", "search")))
    )
    (found,) = paced([renamed], planner(fits[0]).best())
    assert "no longer have tv" in found.checks[0].detail
    assert found.tables["pacing_summary"].empty


def test_a_plan_whose_dates_have_begun_spends_what_is_left_and_forecasts_the_whole(fits):
    plan = planner(fits[1], start=PANEL.weeks[KNOWN].date(), budget=3000).best()
    forecast = describe(plan, 0.9).tables["forecast"].query("plan == 'planned'")
    assert forecast["spend"].sum() == pytest.approx(3000)
    assert forecast.loc[forecast["actual"], "outcome_low"].tolist() == pytest.approx(SALES[KNOWN : KNOWN + 6])
    assert len(plan.planned_path) == 7
