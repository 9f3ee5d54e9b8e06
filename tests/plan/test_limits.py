from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from mmm_pipeline.analysis.plan import describe, frontier_table, make_plan
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.errors import InputError
from tests.plan.known import EXACT, FREE, fit_of, panel_of, plan_of, tables_of

PANEL = panel_of({"tv": 50, "search": 30, "social": 20})
FIT = fit_of(PANEL, (1, 9, 5), spread=0.02, draws=50)
GEO_FIT = fit_of(
    panel_of({"tv": 60, "search": 40}, geos=("north", "south")),
    (2, 3),
    draws=20,
    geo_spread=1.0,
    geo_score=np.log([[1, 1.5], [1, 1]]),
)


def test_tested_channels_move_further_than_untested_ones():
    table, _ = tables_of(make_plan(FIT, PlanSettings(), tested={"tv", "search"}))
    assert table["change"].to_numpy() == pytest.approx([-11, 9, 2])
    assert table["limit"].tolist() == ["none", "move limit", "untested move limit"]


def test_floors_and_caps_in_money_prevail_over_the_move_limit():
    channels = {"tv": {"floor": 60}, "search": {"cap": 20}, "social": {"max_move": 1}}
    table, _ = tables_of(plan_of(FIT, budget=110, channels=channels))
    assert table["planned_spend"].to_numpy() == pytest.approx([60, 20, 30])
    assert table["limit"].tolist() == ["floor", "cap", "none"]


def test_a_frozen_channel_keeps_its_weekly_spend_whatever_the_budget():
    plan = plan_of(FIT, frozen=("search",), budget=140)
    assert plan.planned_path[..., 1] == pytest.approx(PANEL.spend[-13:, :, 1])
    assert plan.planned.sum() == pytest.approx(140)
    assert plan.planned[2] == pytest.approx(1.1 * 20 * 110 / 70)


def test_a_paused_channel_gets_money_only_from_a_floor_or_a_lock():
    panel = replace(PANEL, spend=PANEL.spend.copy())
    panel.spend[-13:, :, 1] = 0
    fit = fit_of(panel, (1, 9, 5), draws=20)
    assert tables_of(plan_of(fit))[0].loc["search", ["planned_spend", "limit"]].tolist() == [0, "not running"]
    revived = plan_of(fit, channels={"search": {"floor": 6.5}})
    assert revived.planned_path[:, 0, 1] == pytest.approx(0.5)
    assert revived.gain.mean() > 0


@pytest.mark.parametrize(
    ("group", "digital"),
    [({"cap": 55}, 55), ({"max_share": 0.6}, 60), ({"cap": 40}, 40), ({"floor": 99.5}, 99.5)],
)
def test_a_group_limit_binds_and_the_rest_is_still_optimised(group, digital):
    fit = fit_of(PANEL, (2, 9, 5), draws=20)
    plan = plan_of(fit, groups={"digital": {"channels": ["search", "social"], **group}}, **FREE)
    table, summary = tables_of(plan)
    assert plan.planned[1:].sum() == pytest.approx(digital)
    assert summary["binding_limits"] == f"digital: {next(iter(group))}"
    assert table["marginal_roas_after"]["search"] == pytest.approx(
        table["marginal_roas_after"]["social"], rel=0.01
    )


def test_a_limit_that_the_current_plan_breaks_is_met_in_proportion_when_no_move_is_safe():
    fit = fit_of(PANEL, (3, 3, 3), spread=1.0)
    plan = plan_of(fit, max_move_untested=0.5, groups={"tv": {"channels": ["tv"], "max_share": 0.4}})
    assert (plan.verdict, plan.planned) == ("keep the mix", pytest.approx([40, 36, 24], rel=1e-3))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": 150, "frozen": PANEL.channels}, "plan.budget: .*no more than 100, a gap of 50"),
        (
            {"channels": {"Serch": {"cap": 1}}, "frozen": ("x",)},
            '(?s)Did you mean "search".*plan.frozen: "x"',
        ),
        ({"groups": {"g": {"channels": ["tv"], "floor": 70}}}, "g: floor is out of reach by 15"),
        ({"groups": {"g": {"cap": 95}}}, "budget is 100, a gap of 5"),
        (
            {"groups": {"g": {"channels": ["tv"], "cap": 48}, "h": {"channels": ["tv"], "floor": 52}}},
            "g: cap, h: floor",
        ),
        ({"groups": {"g": {"geos": ["north"], "cap": 9}}}, "plan.by_geo: true"),
        ({"by_geo": True}, "the data have no geos"),
        ({"objective": "profit"}, "needs a margin"),
        ({"weeks": 60, "baseline": "latest"}, "the data cover 52"),
        ({"baseline": {"tv": (1, 2)}}, "2 weekly amounts, and the plan has 13 weeks"),
    ],
)
def test_impossible_settings_are_refused_with_the_way_out(settings, message):
    with pytest.raises(InputError, match=message):
        plan_of(FIT, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"channels": {"tv": {"floor": 9, "cap": 5}}}, r"floor \(9\) is above cap \(5\)"),
        ({"channels": {"tv": {"lock": 9, "cap": 5}}}, "a locked channel takes no"),
        ({"objective": "target_roas"}, "needs a target"),
        ({"budget": 1, "budget_change": 0.1}, "not both"),
        ({"scenarios": {"more": {"budgte": 5}}}, 'scenario "more": budgte: .*Did you mean "budget"'),
    ],
)
def test_contradictory_settings_are_refused_as_they_are_read(settings, message):
    with pytest.raises(ValidationError, match=message):
        PlanSettings(**settings)


def test_a_what_if_keeps_the_limits_that_it_does_not_name():
    settings = PlanSettings(
        budget=9, channels={"tv": {"cap": 8}, "search": {"lock": 1}, "social": {"cap": 2}}
    )
    changed = settings.changed(
        {"budget_change": 0.1, "channels": {"tv": {"floor": 3}, "search": {"cap": 4}, "social": None}}
    )
    assert changed == PlanSettings(
        budget_change=0.1, channels={"tv": {"floor": 3, "cap": 8}, "search": {"cap": 4}}
    )


@pytest.mark.parametrize("budget", [50, 110, 200])
def test_the_move_limits_lie_around_the_current_mix_at_any_budget(budget):
    assert plan_of(FIT, budget=budget).planned == pytest.approx(np.array([45, 33, 22]) * budget / 100)


def test_a_cut_in_the_budget_is_a_certain_loss_though_its_mix_is_surely_better():
    _, summary = tables_of(plan_of(FIT, budget_change=-0.5))
    assert (summary["verdict"], summary["loss_chance"], summary["mix_loss_chance"]) == ("move", 1, 0)
    assert summary["gain"] == pytest.approx(summary["budget_gain"] + summary["mix_gain"])


def test_each_row_of_the_frontier_is_the_what_if_at_its_budget():
    own = {"margin": 0.4, "channels": {"social": {"lock": "current"}}}
    for row in frontier_table(plan_of(FIT, **own), 0.9).to_dict("records"):
        _, summary = tables_of(plan_of(FIT, budget=row.pop("budget"), **own))
        assert summary[list(row)].to_dict() == pytest.approx(row, nan_ok=True)


def test_the_first_releases_settings_are_read_and_its_stored_runs_keep_their_current_plan():
    assert PlanSettings(scale_limits=True) == PlanSettings(baseline=None) == PlanSettings()
    assert PlanSettings(scale_limits=False, baseline=None).baseline == "latest"


def test_spend_beyond_the_range_on_record_is_stated_and_sent_for_review():
    findings = describe(plan_of(FIT, max_move_untested=0.5), 0.9)
    table = findings.tables["plan"].set_index("channel")
    assert table.loc["search", "above_observed"] == pytest.approx(15)
    assert table.loc["tv", "below_observed"] == pytest.approx(25)
    assert findings.checks[1].status == "review"


def test_a_refund_lowers_the_current_total_and_no_week_is_negative():
    panel = replace(PANEL, spend=PANEL.spend.copy())
    panel.spend[-2, 0, 0] = -4
    plan = plan_of(fit_of(panel, (1, 9, 5), draws=20), baseline="latest")
    assert plan.current == pytest.approx(panel.spend[-13:].sum(axis=(0, 1)))
    assert plan.planned_path.min() == 0


def test_a_quarter_with_no_spend_gives_an_empty_plan():
    panel = replace(PANEL, spend=PANEL.spend * (np.arange(52) < 39)[:, None, None])
    table, summary = tables_of(plan_of(fit_of(panel, (1, 9, 5), draws=20)))
    assert summary["verdict"] == "change nothing"
    assert np.isfinite(table.select_dtypes("number")).all(axis=None)


def test_an_organic_channel_is_not_in_the_plan():
    panel = replace(PANEL, organic=("social",), exposure=PANEL.spend, spend=PANEL.spend * [1, 1, 0])
    table, _ = tables_of(plan_of(fit_of(panel, (1, 9, 0.1), draws=20)))
    assert table["planned_spend"].to_dict() == pytest.approx({"tv": 47, "search": 33})


def test_a_per_geo_plan_equalises_marginal_returns_across_geos_and_beats_the_national_one():
    plan = plan_of(GEO_FIT, by_geo=True, **FREE)
    geos = describe(plan, 0.9).tables["plan_geos"].set_index(["channel", "geo"])
    assert np.ptp(geos["marginal_roas_after"]) < 0.01
    assert geos["planned_spend"]["tv", "south"] > 1.3 * geos["planned_spend"]["tv", "north"]
    assert plan.planned_path.sum(axis=0).ravel() == pytest.approx(geos["planned_spend"].to_numpy())
    assert plan.gain.mean() > plan_of(GEO_FIT, **FREE).gain.mean() + 1


def test_a_per_geo_plan_keeps_limits_on_geos_and_on_channel_totals():
    limits = {"groups": {"n": {"geos": ["north"], "floor": 49}}, "channels": {"search": {"cap": 41}}}
    spend = plan_of(GEO_FIT, by_geo=True, max_move_untested=0.3, **EXACT, **limits).planned_path.sum(axis=0)
    assert (spend[0].sum(), spend[:, 1].sum(), spend.sum()) == pytest.approx((49, 41, 100))
    assert spend[0, 1] > 20.5
