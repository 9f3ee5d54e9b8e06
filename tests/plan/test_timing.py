"""Plans that choose when to spend, against a search of every calendar."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from mmm_pipeline.analysis.plan import describe
from mmm_pipeline.errors import InputError, field_of
from mmm_pipeline.model.future import cells_of
from mmm_pipeline.model.gaps import stretches
from tests.plan.known import EXACT, WEEKS, fit_of, panel_of, plan_of, tables_of

RNG = np.random.default_rng(0)
# The plan starts on 30 December 2024, and demand is then rising to its peak.
PANEL = replace(
    panel_of({"tv": 0, "search": 0}),
    spend=RNG.uniform(0, 20, (WEEKS, 1, 2)),
    outcome=100 * np.exp(0.5 * np.sin(2 * np.pi * np.arange(WEEKS) / 52))[:, None],
)
FIT = fit_of(PANEL, (2, 3), spread=0.05, draws=20, carryover=(0.6, 0.1), demand_power=1)


def calendars(units, cells):
    """Every way to share out whole units."""
    bars = np.array(list(combinations(range(units + cells - 1), cells - 1)))
    return np.diff(bars, prepend=-1, append=units + cells - 1) - 1


def outcomes(plan, paths):
    """The mean outcome of each (week, channel) calendar, by the model's equation written out."""
    fit, weeks, lags = plan.fit, paths.shape[1], plan.fit.lag_weights.shape[-1]
    spend = np.tile(plan.projection.outlook.spend[:, 0], (len(paths), 1, 1))
    spend[:, :weeks] = paths
    spend = np.concatenate([np.tile(fit.panel.spend[1 - lags :, 0], (len(paths), 1, 1)), spend], axis=1)
    lagged = np.lib.stride_tricks.sliding_window_view(spend / fit.design.media.unit[:, 0, 0], lags, axis=1)
    stock = np.einsum("pwcl,dcl->dcpw", lagged[..., ::-1], fit.lag_weights)
    odds = (stock / fit.values["half_saturation"][..., None, None]) ** fit.values["slope"][..., None, None]
    effect = fit.effect(cells_of(fit.design, fit.future_panel(plan.projection.outlook.spend)))
    return (effect * odds / (1 + odds)).sum(axis=(1, 3)).mean(axis=0)


@pytest.mark.parametrize("slope", [(1, 1), (3, 1), (3, 2.5)])
@pytest.mark.parametrize("flights", [{}, {"min_weekly": 10, "min_flight": 2}])
def test_no_calendar_on_a_grid_beats_the_plan(slope, flights):
    carryover = np.array([[0.2, 0.05], [0.4, 0.1], [0.6, 0.2]])
    fit = fit_of(
        PANEL, (2, 2.5), draws=3, carryover=carryover, slope=slope, half_saturation=1.5, demand_power=1
    )
    wide = {"max_weekly": 30}
    plan = plan_of(
        fit, timing="week", weeks=3, baseline={"tv": 24, "search": 21}, max_move_untested=1,
        channels={"tv": wide | flights, "search": wide}, **EXACT,
    )  # fmt: skip
    rivals = 2.5 * calendars(18, 6).reshape(-1, 3, 2)
    tv = rivals[..., 0]
    lone = (
        (tv > 0) & ~np.pad(tv > 0, [(0, 0), (1, 0)])[:, :-1] & ~np.pad(tv > 0, [(0, 0), (0, 1)])[:, 1:]
    ).any(axis=1)
    flighted = ~lone & ((tv == 0) | (tv >= 10)).all(axis=1)
    rivals = rivals[
        (rivals.max(axis=(1, 2)) <= 30) & (rivals[..., 1].sum(axis=1) <= 42) & (flighted | (not flights))
    ]
    current, ours = outcomes(plan, np.array([plan.current_path[:, 0], plan.planned_path[:, 0]]))

    assert len(rivals) > 100
    assert plan.limits.region.allow(plan.planned_path.ravel())
    assert plan.gain.mean() == pytest.approx(ours - current)
    assert ours - current >= 0.998 * (outcomes(plan, rivals).max() - current) > 0


def test_each_freedom_adds_to_the_gain_and_money_follows_the_season():
    keep, month, week = (plan_of(FIT, weeks=39, timing=each, **EXACT) for each in ("keep", "month", "week"))
    assert 0 < keep.gain.mean() < month.gain.mean() < week.gain.mean()
    assert week.planned_path[8:16].sum() > 2 * week.planned_path[-8:].sum()
    assert week.planned.sum() == pytest.approx(week.current.sum())
    assert (np.abs(week.planned / week.current - 1) <= 0.1 + 1e-9).all()
    assert (week.planned_path <= PANEL.spend.max(axis=0)).all()
    _, summary = tables_of(week)
    assert summary["timing_gain"] > 0
    assert summary["channel_gain"] + summary["timing_gain"] == pytest.approx(summary["gain"])


def test_a_small_budget_on_an_s_shaped_curve_is_spent_in_bursts():
    fit = fit_of(PANEL, (2, 2), draws=3, carryover=0.3, slope=(4, 1), half_saturation=(1.2, 1))
    plan = plan_of(fit, weeks=52, timing="week", baseline={"tv": 260}, max_move_untested=0, **EXACT)
    by_hand = plan.current_path.copy()
    by_hand[:, 0, 0] = np.where(np.arange(52) % 13 < 3, 17.5, 1.25)
    assert (plan.planned_path[:, 0, 0] < 2).mean() > 0.5
    assert plan.gain.mean() > plan.projection.gain(by_hand).mean() > 0


@pytest.mark.parametrize("timing", ["month", "week"])
@pytest.mark.parametrize("max_loss_chance", [0, 1])
def test_budgets_commitments_blackouts_and_set_amounts_all_hold(timing, max_loss_chance):
    channels = {
        "tv": {"blackouts": ["2025-02-10 to 2025-02-23"], "committed": {"2025-03": 70}},
        "search": {"periods": {"2025-02": 11}, "max_weekly": 18},
    }
    fit = fit_of(PANEL, (2, 3), spread=0.8, draws=40, carryover=(0.6, 0.1), demand_power=1)
    budgets = {"2025-01": 60, "2025-02": 40, "2025-03": 130}
    plan = plan_of(
        fit, start="2025-01-06", weeks=13, timing=timing, budgets=budgets, channels=channels,
        max_loss_chance=max_loss_chance,
    )  # fmt: skip
    tables = describe(plan, 0.9).tables
    months = tables["plan_months"].set_index(["channel", "month"])["planned_spend"]
    weeks = tables["plan_weeks"].set_index(["channel", "week"])["planned_spend"]
    assert months.groupby("month").sum().to_dict() == pytest.approx(budgets)
    assert months["tv", "2025-03"] >= 70 - 1e-6
    assert months["search", "2025-02"] == pytest.approx(11)
    assert weeks["tv"]["2025-02-10":"2025-02-17"].tolist() == [0, 0]
    assert weeks["search"].max() <= 18 + 1e-9


@pytest.mark.parametrize("max_loss_chance", [0, 1])
def test_flights_are_long_and_heavy_enough_whether_or_not_the_plan_moves(max_loss_chance):
    flights = {"tv": {"min_flight": 4, "min_weekly": 16}}
    fit = fit_of(PANEL, (2, 3), spread=0.5, draws=20, carryover=(0.6, 0.1), demand_power=1)
    tv = plan_of(
        fit, weeks=26, timing="week", channels=flights, max_loss_chance=max_loss_chance
    ).planned_path[:, 0, 0]
    assert 0 < (tv > 0).sum() < 26
    assert min(map(len, stretches(tv > 0))) >= 4
    assert tv[tv > 0].min() >= 16 - 1e-6


def test_with_the_timing_kept_a_blackout_moves_money_and_a_set_month_stays():
    channels = {"tv": {"blackouts": "2025-01"}, "search": {"periods": {"2025-02": 80}}}
    months = (
        describe(plan_of(FIT, channels=channels), 0.9).tables["plan_months"].set_index(["channel", "month"])
    )
    assert months.loc[[("tv", "2025-01"), ("search", "2025-02")], "planned_spend"].tolist() == pytest.approx(
        [0, 80]
    )
    assert months["change"].sum() == pytest.approx(0, abs=1e-6)


def test_a_locked_channel_keeps_its_weeks():
    plan = plan_of(FIT, timing="week", channels={"tv": {"lock": "current"}}, **EXACT)
    assert np.array_equal(plan.planned_path[..., 0], plan.current_path[..., 0])
    assert plan.verdict == "move"


def test_money_leaves_a_dear_month_and_a_price_is_the_same_as_less_money():
    fit = fit_of(PANEL, (2, 3), draws=3, half_saturation=10)
    usual, dear = (
        plan_of(fit, timing="week", prices={"search": {"2025-02": each}}, **EXACT) for each in (1, 2)
    )
    assert dear.planned_path[5:9, 0, 1].sum() < 0.8 * usual.planned_path[5:9, 0, 1].sum()
    halved = usual.current_path.copy()
    halved[5:9, 0, 1] /= 2
    assert dear.projection.outcome(dear.current_path).total == pytest.approx(
        usual.projection.outcome(halved).total
    )


@pytest.mark.parametrize(
    "aim",
    [
        {"objective": "cautious"},
        {"objective": "profit", "margin": 0.7},
        {"objective": "target_roas", "target": 3},
    ],
)
def test_every_objective_does_better_with_the_timing_free(aim):
    def worth(plan):
        gain = np.sort(plan.gain) - plan.settings.price * (plan.planned.sum() - plan.current.sum())
        return gain.mean() + gain[:2].mean() * (aim["objective"] == "cautious")

    keep, week = (
        plan_of(FIT, weeks=26, timing=each, max_move_untested=0.5, **aim, **EXACT)
        for each in ("keep", "week")
    )
    assert worth(week) > worth(keep)
    assert tables_of(week)[1]["roas_after"] >= 0.999 * aim.get("target", 0)


@pytest.mark.parametrize(
    ("settings", "field", "message"),
    [
        ({"channels": {"tv": {"blackouts": ["2024", "2025"], "floor": 5}}}, ("channels", "tv"), "room for 0"),
        (
            {"channels": {"tv": {"committed": {"2025-01": 50}, "cap": 9}}},
            ("channels", "tv", "cap"),
            "50 is set",
        ),
        (
            {"budget": 100, "budgets": {"2025-01": 150}},
            ("budgets", "2025-01"),
            "out of reach|no plan|allow a total",
        ),
        ({"channels": {"tv": {"min_weekly": 500}}}, ("channels", "tv"), "tv: flights"),
        ({"prices": {"tw": 2}}, ("prices", "tw"), 'Did you mean "tv"|Choose from'),
        ({"start": "2024-03-04", "end": "2024-05-26"}, ("end",), "ended on 2024-05-26"),
        ({"start": "2030-01-07"}, ("start",), "at most 156 weeks"),
    ],
)
def test_a_calendar_that_cannot_be_is_refused_at_its_field(settings, field, message):
    with pytest.raises(InputError, match=message) as refusal:
        plan_of(FIT, timing="week", **settings)
    assert field_of(refusal.value.problems[0]) == field
