"""Excluded weeks, few or many, with their spend on file or not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from mmm_pipeline.analysis.validation.backtests import backtest_findings
from mmm_pipeline.anchors import Anchor
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model import Fit, fit_model, prior_fit
from mmm_pipeline.panel import Panel

WEEKS = pd.date_range("2018-01-01", periods=313, freq="7D")
CARRYOVER = np.array([0.7, 0.3])
TWO_YEARS = np.arange(104, 209)
GAPS = {
    "two years": TWO_YEARS,
    "three outages": np.r_[50:54, 120:124, 250:254],
    "twelve odd weeks": np.arange(10, 310, 25),
    "both ends": np.r_[:60, 290:313],
}


def whole_history(geos=1):
    """A panel with nothing excluded, and each channel's true effect by (week, geo, channel)."""
    rng, people = np.random.default_rng(0), 1.0 + np.arange(geos)
    spend = 100 * rng.lognormal(0, 0.7, (len(WEEKS) + 12, geos, 2))
    weights = CARRYOVER ** np.arange(13)[:, None]
    stock = sum(weights[lag] * spend[12 - lag :][: len(WEEKS)] for lag in range(13)) / weights.sum(axis=0)
    effects = [500, 700] * stock / (stock + 150) * people[:, None]
    season = 100 * np.sin(2 * np.pi * np.arange(len(WEEKS)) / 52.18)[:, None]
    outcome = (2000 + season + rng.normal(0, 20, (len(WEEKS), geos))) * people + effects.sum(axis=-1)
    names = tuple(f"geo {i}" for i in range(geos))
    return Panel(WEEKS, ("a", "b"), outcome, spend[12:] * people[:, None], names, population=people), effects


def without(panel, weeks, absent=()):
    """The panel with `weeks` excluded, in which the files lack the spend of the `absent` channels."""
    outcome, spend = panel.outcome.copy(), panel.spend.copy()
    outcome[weeks] = np.nan
    spend[np.ix_(weeks, range(len(panel.geos)), absent)] = 0
    return replace(panel, outcome=outcome, spend=spend)


def assert_recovered(fit, effects):
    """Within four posterior SDs, since about a hundred values are compared. The SDs must themselves be small."""
    on_file = fit.panel.spend > 0
    roas = (effects * on_file).sum(axis=(0, 1)) / fit.panel.spend.sum(axis=(0, 1))
    for draws, truth in ((fit.roas, roas), (fit.carryover, CARRYOVER)):
        np.testing.assert_array_less(abs(draws.mean(axis=0) - truth), 4 * draws.std(axis=0))
        np.testing.assert_array_less(draws.std(axis=0), 0.2 * truth)


@pytest.mark.parametrize(("geos", "calibrated"), [(1, False), (1, True), (4, False)])
def test_a_two_year_gap_converges_at_once_with_no_more_work(geos, calibrated):
    panel, effects = whole_history(geos)
    # Twice the usual draws, because with those an R-hat of 1.01 is passed by chance in some fits of any panel.
    settings = ModelSettings(holidays="US", sampler={"draws": 2000})
    fit = fit_model(without(panel, TWO_YEARS, absent=[0, 1]), settings, calibrated=calibrated)
    assert (fit.diagnostics.converged, fit.diagnostics.attempts) == (True, 1)
    assert fit.diagnostics.min_ess > 800 and fit.diagnostics.steps < 16
    assert fit.design.shapes["missing_outcome"] == (0,)
    assert_recovered(fit, effects)


@pytest.mark.parametrize("absent", [[], [0], [0, 1]], ids=["spend known", "one absent", "all absent"])
@pytest.mark.parametrize("gap", GAPS)
def test_the_truth_is_recovered_whatever_the_excluded_weeks_have_on_file(short, gap, absent):
    panel, effects = whole_history()
    assert_recovered(fit_model(without(panel, GAPS[gap], absent), short(600), calibrated=False), effects)


def test_the_truth_is_recovered_with_every_third_week_excluded(short):
    panel, effects = whole_history()
    assert_recovered(fit_model(without(panel, np.arange(1, 313, 3)), short(600), calibrated=False), effects)


def test_a_business_that_comes_back_at_another_level_keeps_its_roas(short):
    panel, effects = whole_history()
    lower = replace(panel, outcome=panel.outcome - 600 * (np.arange(len(WEEKS)) > 150)[:, None])
    assert_recovered(fit_model(without(lower, TWO_YEARS, [0, 1]), short(600), calibrated=False), effects)


def test_heavy_spend_in_excluded_weeks_does_not_count_against_media(short):
    panel, _ = whole_history()
    spend, weeks = panel.spend.copy(), GAPS["three outages"]
    spend[weeks] *= 1000
    outcome = 5000 + 10 * spend.sum(axis=2) + np.random.default_rng(0).normal(0, 20, panel.outcome.shape)
    panel = without(replace(panel, outcome=outcome, spend=spend), weeks)
    settings = short(max_lag=0, priors={"half_saturation": 1e6})
    fit = fit_model(panel, settings, calibrated=False)
    np.testing.assert_allclose(np.median(fit.roas, axis=0), 10, rtol=0.05)


@pytest.mark.parametrize("geos", [1, 4])
def test_excluded_weeks_and_those_after_them_are_predicted(short, geos):
    panel, _ = whole_history(geos)
    gapped = without(panel, np.r_[TWO_YEARS, 295:305]).select_weeks(slice(305))
    fit = fit_model(gapped, short(validation={"origins": 2}), calibrated=False)
    actual = panel.outcome.sum(axis=1)
    np.testing.assert_allclose(fit.decomposition().groupby("week")["value"].sum(), actual[:305], rtol=0.04)
    coming = fit.forecast(panel.select_weeks(slice(305, None))).sum(axis=2)
    np.testing.assert_array_less(abs(coming.mean(axis=0) - actual[305:]), 4 * coming.std(axis=0))
    assert coming.std(axis=0).max() < 0.02 * actual.mean()
    if geos == 1:
        assert backtest_findings(fit, 0.9).tables["backtests"]["mape_as_spent"].max() < 0.02


def test_weeks_with_nothing_on_file_do_not_raise_the_prior_on_roas():
    panel, _ = whole_history()
    whole, gapped = (
        np.median(prior_fit(each, ModelSettings()).roas)
        for each in (panel, without(panel, TWO_YEARS, [0, 1]))
    )
    assert gapped == pytest.approx(whole, rel=0.05)


def test_a_stored_fit_that_sampled_its_excluded_weeks_still_opens(short, tmp_path):
    """Format 1 allows a sampled outcome for every unseen cell, in the order of geos and then weeks."""
    panel = without(whole_history(4)[0], [10, 11, 300])
    start, end = WEEKS[100].date(), WEEKS[104].date()
    test = Anchor("shown", ("a",), "roas", 2, 1, start, end, geos=("geo 1",), recorded="high")
    fit = fit_model(panel, short(saturation="michaelis_menten"), [test], calibrated=True)
    cells = np.zeros((fit.draws, *fit.design.unseen.shape))
    cells[:, 1, 100:105] = fit.values["missing_outcome"]
    replace(fit, values=fit.values | {"missing_outcome": cells[:, fit.design.unseen]}).save(
        tmp_path / "new.nc"
    )
    tree = xr.load_datatree(tmp_path / "new.nc")
    tree.attrs["format"] = 1
    for name in ("demand_power", "roas_spread"):
        tree["posterior"][name] = tree["posterior"][name].expand_dims("one", axis=-1)
    tree.to_netcdf(tmp_path / "old.nc")
    np.testing.assert_allclose(
        Fit.load(tmp_path / "old.nc").baseline_draws(), fit.baseline_draws(), rtol=1e-5
    )
