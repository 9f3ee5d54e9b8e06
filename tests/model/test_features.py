"""Each feature recovers a truth that is written out here by hand."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.analysis.plan import make_plan
from mmm_pipeline.analysis.roas import roas_table
from mmm_pipeline.anchors import Anchor
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.model import fit_model


def carried(series, weights):
    return np.convolve(series, np.divide(weights, np.sum(weights)))[: len(series)]


def saturated(series, half=100):
    return series / (series + half)


def median(draws):
    return np.median(draws, axis=0)


def test_carryover_and_roas_are_recovered(national, bursts, short):
    effects = np.column_stack(
        [400 * saturated(carried(bursts[:, i], keep ** np.arange(13))) for i, keep in enumerate((0.7, 0.2))]
    )
    fit = fit_model(national(1000 + effects.sum(axis=1), bursts), short(), calibrated=False)
    np.testing.assert_allclose(median(fit.carryover), [0.7, 0.2], atol=0.08)
    np.testing.assert_allclose(median(fit.roas), effects.sum(axis=0) / bursts.sum(axis=0), rtol=0.2)


def test_a_delayed_peak_and_an_s_shape_are_recovered(national, bursts, short):
    late = 400 * np.tanh(carried(bursts[:, 0], 0.4 ** ((np.arange(7) - 3.0) ** 2)) / 150)
    bent = 600 * saturated(bursts[:, 1] ** 2, 120**2)
    channels = {
        "a": {"carryover": "delayed", "saturation": "logistic", "max_lag": 6},
        "b": {"saturation": "hill", "max_lag": 0},
    }
    fit = fit_model(national(1000 + late + bent, bursts), short(1000, channels=channels), calibrated=False)
    assert median(fit.values["delay"])[0] == pytest.approx(3, abs=0.2)
    assert median(fit.values["slope"])[1] == pytest.approx(2, abs=0.3)
    np.testing.assert_allclose(median(fit.contribution), [late.sum(), bent.sum()], rtol=0.12)


def test_impressions_drive_the_response_and_spend_is_the_cost(national, bursts, short):
    price = np.linspace(1, 3, len(bursts))[:, None]
    effects = 400 * saturated(bursts)
    panel = national(1000 + effects.sum(axis=1), bursts * price, exposure=1000 * bursts)
    fit = fit_model(panel, short(), calibrated=False)
    np.testing.assert_allclose(
        median(fit.roas), effects.sum(axis=0) / (bursts * price).sum(axis=0), rtol=0.15
    )
    # At next quarter's prices the same money buys fewer impressions than it did on average.
    coming = fit.future_panel(panel.spend[-13:])
    assert coming.exposure.sum() / coming.spend.sum() == pytest.approx(1000 / 2.9, rel=0.05)


def test_the_worth_of_frequency_is_recovered(national, bursts, short, rng):
    frequency = np.column_stack([rng.uniform(1, 6, len(bursts)), np.full(len(bursts), np.nan)])
    effect = 500 * saturated(bursts[:, 0] * frequency[:, 0] ** 0.3, 200)
    spend = bursts * np.nan_to_num(frequency, nan=1)
    panel = national(
        1000 + effect + 200 * saturated(bursts[:, 1]), spend, exposure=bursts, frequency=frequency
    )
    test = Anchor("reach", ("a",), "roas", effect.sum() / spend[:, 0].sum(), 0.05)
    fit = fit_model(panel, short(), [test], calibrated=True)
    assert median(fit.values["frequency_power"])[0] == pytest.approx(0.3, abs=0.1)


def test_an_organic_channel_has_a_contribution_and_no_roas_or_budget(national, bursts, short):
    effects = 300 * saturated(bursts)
    panel = national(1000 + effects.sum(axis=1), bursts * [1, 0], exposure=bursts, organic=("b",))
    start = panel.weeks[40].date()
    test = Anchor(
        "pause", ("b",), "lift", effects[40:48, 1].sum(), 20, start, start + timedelta(weeks=8, days=-1)
    )
    fit = fit_model(panel, short(), [test], calibrated=True)
    row = roas_table([fit], 0.9, counts=True).set_index("channel")
    assert row.loc["b", "contribution"] == pytest.approx(effects[:, 1].sum(), rel=0.1)
    assert np.isnan(row.loc["b", "roas"])
    assert row.loc["a", "cpa"] == pytest.approx(1 / row.loc["a", "roas"], rel=0.01)
    assert make_plan(fit, PlanSettings()).planned[1] == 0


@pytest.mark.parametrize("form", ["blend", "additive"])
def test_holidays_and_events_go_to_the_baseline(national, bursts, short, form):
    weeks = national(np.ones(len(bursts)), bursts).weeks
    thanksgiving, launch = (
        weeks.isin(pd.to_datetime(days)) for days in (["2022-11-21", "2023-11-20"], ["2023-05-08"])
    )
    spend = bursts + 400 * (thanksgiving | launch)[:, None]
    effects = 200 * saturated(spend)
    panel = national(1000 + effects.sum(axis=1) + 300 * thanksgiving + 500 * launch, spend)
    settings = short(holidays="US", events={"launch": [date(2023, 5, 10)]}, form=form)
    fit = fit_model(panel, settings, calibrated=False)
    parts = fit.decomposition().pivot(index="week", columns="part", values="value")
    # A week's noise has an SD of 12, and these are three of them.
    assert parts["Thanksgiving Day"][thanksgiving].mean() == pytest.approx(300, abs=36)
    assert parts["launch"].sum() == pytest.approx(500, abs=36)
    assert not parts["launch"][~launch].any()
    assert np.ptp(parts["baseline"]) < 36
    np.testing.assert_allclose(median(fit.contribution), effects.sum(axis=0), rtol=0.15)


def test_what_an_event_adds_to_medias_effect_is_the_overlap(national, bursts, short):
    sale, media = np.arange(len(bursts)) % 20 == 10, 200 * saturated(bursts).sum(axis=1)
    panel = national((1000 + media) * (1 + sale), bursts)
    settings = short(events={"sale": list(panel.weeks[sale].date)}, form="multiplicative")
    totals = fit_model(panel, settings, calibrated=False).decomposition().groupby("part")["value"].sum()
    assert totals["sale"] == pytest.approx((1000 + media)[sale].sum(), rel=0.03)
    assert totals["overlap"] == pytest.approx(-media[sale].sum(), rel=0.25)


def test_a_control_keeps_its_stated_sign(national, bursts, short, rng):
    controls = rng.normal(0, 1, (len(bursts), 2))
    outcome = 1000 + 300 * saturated(bursts).sum(axis=1) + controls @ [-50, 10]
    panel = national(outcome, bursts, controls=("price", "rival"), control_values=controls)
    fit = fit_model(panel, short(control_signs={"price": "negative", "rival": "negative"}), calibrated=False)
    parts = fit.decomposition().pivot(index="week", columns="part", values="value")
    price, rival = (np.polyfit(controls[:, i], parts[name], 1)[0] for i, name in enumerate(panel.controls))
    assert price == pytest.approx(-50, rel=0.1)
    assert -3 < rival <= 0


def test_an_excluded_week_is_estimated_and_its_spend_still_carries_over(national, bursts, short):
    truth = 1000 + sum(400 * saturated(carried(series, 0.5 ** np.arange(13))) for series in bursts.T)
    fit = fit_model(
        national(np.where(np.arange(len(truth)) == 60, np.nan, truth), bursts), short(), calibrated=False
    )
    assert fit.decomposition().groupby("week")["value"].sum().iloc[60] == pytest.approx(truth[60], rel=0.02)


@pytest.mark.parametrize("power", [0, 1])
def test_the_form_is_learned(national, bursts, short, power):
    season = np.exp(0.4 * np.sin(2 * np.pi * np.arange(len(bursts)) / 52.18))
    outcome = 1000 * season + 300 * saturated(bursts).sum(axis=1) * season**power
    fit = fit_model(national(outcome, bursts), short(), calibrated=False)
    assert median(fit.values["demand_power"]) == pytest.approx(power, abs=0.2)


def test_a_channel_that_never_ran_is_unmeasured_and_breaks_nothing(national, bursts, short):
    fit = fit_model(national(1000 + 300 * saturated(bursts[:, 0]), bursts * [1, 0]), short(), calibrated=True)
    assert fit.unmeasured == ("b",)
    assert not fit.contribution[:, 1].any()
    assert roas_table([fit], 0.9).notna().all(axis=None)


@pytest.mark.parametrize("route", ["prior", "window_prior"])
def test_the_prior_route_collapses_tests_by_their_spend(national, short, route):
    """Flat spend teaches nothing, so the posterior is the tests' own mean and SD."""
    spend = np.full((130, 2), 100.0)
    panel = national(np.full(130, 5000.0), spend)
    first = Anchor(
        "one", ("a",), "roas", 2, 0.4, date(2023, 1, 2), date(2023, 3, 26), date(2023, 6, 18), spend=3000
    )
    second = replace(first, id="two", estimate=4, spend=1000)
    fit = fit_model(panel, short(1000, calibration=route, ageing=0), [first, second], calibrated=True)
    roas = fit.roas[:, 0] if route == "prior" else fit.predict_anchors([first])[:, 0]
    assert roas.mean() == pytest.approx(2.5, abs=0.08)
    assert roas.std() == pytest.approx(0.4 * np.hypot(0.75, 0.25), rel=0.2)


def test_a_price_elasticity_is_recovered_and_a_prior_on_it_counts(national, bursts, short, rng):
    controls = np.column_stack([10 * rng.lognormal(0, 0.05, len(bursts)), np.arange(len(bursts)) % 9 == 0])
    outcome = (1000 + 200 * saturated(bursts).sum(axis=1)) * (controls[:, 0] / 10) ** -1.5
    panel = national(
        outcome * (1 + 0.2 * controls[:, 1]), bursts, controls=("price", "sale"), control_values=controls
    )
    found = fit_model(panel, short(), calibrated=False).control_effects()
    assert median(np.transpose(found["price"])) == pytest.approx([-0.15, -1.5], rel=0.06)
    assert median(found["sale"][0]) == pytest.approx(0.2, abs=0.015)
    sure = short(controls={"price": {"elasticity": "90% between -1.01 and -0.99"}})
    assert median(fit_model(panel, sure, calibrated=False).control_effects()["price"][1]) == pytest.approx(
        -1, abs=0.2
    )


def test_spend_before_the_first_week_carries_in(national, bursts, short):
    flight = np.concatenate([np.full((12, 2), 400.0), bursts * (np.arange(len(bursts)) >= 4)[:, None]])
    effects = np.transpose([400 * saturated(carried(each, 0.6 ** np.arange(13)))[12:] for each in flight.T])
    panel = national(1000 + effects.sum(axis=1), flight[12:], earlier_exposure=flight[:12])
    fit = fit_model(panel, short(), calibrated=False)
    np.testing.assert_allclose(fit.responses(fit.design.history)[1][:, 0], effects[0], rtol=0.15)
