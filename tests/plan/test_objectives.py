from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmm_pipeline.analysis.plan import describe, frontier_table
from tests.plan.known import EXACT, FREE, WEEKS, fit_of, hill_gain, panel_of, plan_of, tables_of

CURRENT, ROAS = np.array([50.0, 30.0, 20.0]), np.array([2.0, 4.0, 3.0])
PANEL = panel_of(dict(zip("abc", CURRENT, strict=True)))
FIT = fit_of(PANEL, ROAS, draws=50)


def spend_at_marginal(marginal):
    """A curve 2rx / (1 + x) has the slope 2r / (1 + x)²."""
    return CURRENT * (np.sqrt(2 * ROAS / marginal) - 1)


def test_a_fixed_budget_ends_with_equal_marginal_returns():
    table, summary = tables_of(plan_of(FIT, **FREE))
    marginal = (CURRENT @ np.sqrt(2 * ROAS) / 200) ** 2
    assert table["planned_spend"].to_numpy() == pytest.approx(spend_at_marginal(marginal), rel=1e-3)
    assert table["marginal_roas_before"].to_numpy() == pytest.approx(ROAS / 2, rel=0.01)
    assert table["marginal_roas_after"].to_numpy() == pytest.approx(marginal, rel=0.01)
    assert table["gain"].sum() == pytest.approx(summary["gain"])


@pytest.mark.parametrize(
    "aim", [{"objective": "profit", "margin": 0.8}, {"objective": "target_marginal_roas", "target": 1.25}]
)
def test_a_free_budget_spends_until_the_marginal_return_is_the_price(aim):
    plan = plan_of(FIT, **EXACT, max_move_untested=2, **aim)
    assert plan.planned == pytest.approx(spend_at_marginal(1.25), rel=1e-3)


def test_a_stated_budget_caps_a_free_one_and_is_reported_as_binding():
    plan = plan_of(FIT, objective="profit", margin=2, budget=110, **FREE)
    _, summary = tables_of(plan)
    assert plan.planned.sum() == pytest.approx(110)
    assert summary["binding_limits"] == "budget"
    assert summary["profit_gain"] == pytest.approx(2 * summary["gain"] - 10)


@pytest.mark.parametrize(
    "aim", [{"objective": "target_roas", "target": 2.5}, {"objective": "target_cpa", "target": 0.4}]
)
def test_a_target_return_gets_the_largest_efficient_plan_that_meets_it(aim):
    efficient = spend_at_marginal(np.linspace(0.5, 3, 50_001)[:, None])
    roas = (hill_gain(CURRENT, ROAS, efficient) + CURRENT @ ROAS) / efficient.sum(axis=1)
    plan = plan_of(FIT, **EXACT, max_move_untested=2, **aim)
    assert plan.planned == pytest.approx(efficient[np.argmax(roas >= 2.5)], rel=5e-3)
    assert tables_of(plan)[1]["roas_after"] == pytest.approx(2.5, rel=1e-4)


def test_a_target_beyond_the_limits_is_reported_as_missed():
    plan = plan_of(FIT, objective="target_roas", target=50)
    assert plan.planned == pytest.approx(0.9 * CURRENT)
    assert describe(plan, 0.9).checks[0].status == "review"


def test_a_target_is_met_with_the_current_mix_when_no_move_is_safe():
    fit = fit_of(PANEL, (3, 3.3, 2.7), spread=0.8)
    plan = plan_of(fit, objective="target_roas", target=2.8, max_move_untested=0.5)
    _, summary = tables_of(plan)
    assert plan.verdict == "keep the mix"
    assert np.ptp(plan.planned / CURRENT) < 1e-9
    assert 2.8 <= summary["roas_after"] < 2.83


def test_the_cautious_plan_agrees_with_a_grid_search_and_has_a_better_bad_tail():
    fit = fit_of(panel_of({"sure": 50, "risky": 50}), (2, 5), spread=(0.05, 0.5))
    first = np.linspace(1, 99, 1961)
    gains = np.sort(hill_gain((50, 50), fit.roas, np.column_stack([first, 100 - first])[:, None]), axis=1)
    score = 0.5 * gains.mean(axis=1) + 0.5 * gains[:, :40].mean(axis=1)

    cautious, bold = plan_of(fit, objective="cautious", **FREE), plan_of(fit, **FREE)

    assert cautious.planned[0] == pytest.approx(first[score.argmax()], abs=0.2)
    assert bold.planned[0] + 3 < cautious.planned[0] < 47
    assert np.quantile(cautious.gain, 0.05) > np.quantile(bold.gain, 0.05)


def test_a_move_that_may_well_lose_gives_way_to_the_current_mix():
    fit = fit_of(panel_of({"a": 60, "b": 40}), (2, 2.6), spread=0.7)
    assert plan_of(fit, max_loss_chance=1).loss_chance > 0.3
    same, larger = plan_of(fit), plan_of(fit, budget=105)
    assert (same.verdict, same.planned.tolist(), same.gain.any()) == (
        "change nothing",
        same.current.tolist(),
        False,
    )
    assert same.full_loss_chance > 0.3
    assert (larger.verdict, larger.planned) == ("keep the mix", pytest.approx([63, 42]))


def test_the_stated_chance_of_a_loss_is_the_share_of_draws_that_lose():
    fit = fit_of(PANEL, ROAS, spread=0.4)
    plan = plan_of(fit)
    assert plan.loss_chance == pytest.approx(
        (hill_gain(CURRENT, fit.roas, plan.planned) < 0).mean(), abs=0.003
    )
    assert 0 < plan.loss_chance < 0.2


def test_sampling_noise_between_equal_channels_does_not_swing_the_plan():
    panel = panel_of({"a": 50, "b": 50})
    fits = [fit_of(panel, (3, 3), spread=0.3, seed=seed, half_saturation=1e3) for seed in range(8)]
    exact, guarded = (
        np.array([plan_of(fit, noise_guard=guard, max_loss_chance=1).planned[0] for fit in fits])
        for guard in (0, 3)
    )
    assert exact.std() > 4
    assert guarded.std() < exact.std() / 3
    assert {plan_of(fit).verdict for fit in fits} == {"change nothing"}


def test_a_move_fades_out_as_its_chance_of_a_loss_nears_the_limit():
    panel = panel_of({"a": 50, "b": 50})
    moves = [
        plan_of(fit_of(panel, (2, 3), spread=s, draws=1000)).planned[1] - 50
        for s in np.arange(0.15, 0.33, 0.006)
    ]
    assert (moves[0], moves[-1]) == pytest.approx((5, 0))
    assert np.abs(np.diff(moves)).max() < 2.5


def test_money_goes_to_the_channel_that_runs_in_high_season_in_the_multiplicative_form():
    weeks = np.arange(WEEKS)
    panel = replace(
        panel_of({"a": 50, "b": 50}), outcome=100 * np.exp(0.5 * np.sin(2 * np.pi * weeks / 52))[:, None]
    )
    baseline = {"a": (1.0,) * 13 + (0.0,) * 39, "b": (0.0,) * 26 + (1.0,) * 13 + (0.0,) * 13}
    additive, multiplicative = (
        plan_of(fit_of(panel, (2, 2), demand_power=power, draws=20), weeks=52, baseline=baseline, **EXACT)
        for power in (0, 1)
    )
    assert additive.verdict == "change nothing"
    assert multiplicative.planned == pytest.approx([14.3, 11.7])


def test_the_frontier_rises_ever_more_slowly_and_passes_through_the_plan():
    plan = plan_of(FIT)
    frontier = frontier_table(plan, 0.9)
    slopes = np.diff(frontier["gain"]) / np.diff(frontier["budget"])
    assert (slopes > 0).all()
    assert (np.diff(slopes) < 0).all()
    assert frontier["budget_gain"].to_numpy() == pytest.approx(
        hill_gain(CURRENT, ROAS, np.outer(frontier["budget"], CURRENT / 100)), abs=1e-3
    )
    assert np.interp(100, frontier["budget"], frontier["gain"]) == pytest.approx(plan.gain.mean(), rel=1e-4)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from([0.1, 0.5, 3.0]))
def test_no_random_plan_within_the_limits_beats_the_optimum(seed, channels, move):
    rng = np.random.default_rng(seed)
    current, roas, half = rng.lognormal([[4], [1], [0]], [[1.5], [0.7], [0.7]], (3, channels))
    slope = rng.uniform(0.6, 4, channels)
    panel = panel_of(dict(zip("abcdef", current, strict=False)))
    plan = plan_of(
        fit_of(panel, roas, draws=4, half_saturation=half, slope=slope), max_move_untested=move, **EXACT
    )
    rivals = rng.uniform(plan.low, plan.high, (5000, channels))
    rivals *= current.sum() / rivals.sum(axis=1, keepdims=True)
    rivals = np.vstack([current, rivals[((rivals >= plan.low) & (rivals <= plan.high)).all(axis=1)]])

    assert plan.planned.sum() == pytest.approx(current.sum(), rel=1e-7)
    assert ((plan.low <= plan.planned) & (plan.planned <= plan.high)).all()
    assert plan.gain.mean() >= 0
    best_rival = hill_gain(current, roas, rivals, half, slope).max()
    assert hill_gain(current, roas, plan.planned, half, slope) >= best_rival - 1e-4 * abs(best_rival) - 1e-9
