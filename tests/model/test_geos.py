from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from mmm_pipeline.analysis.roas import geo_roas_table
from mmm_pipeline.anchors import Anchor
from mmm_pipeline.model import Fit, fit_model
from mmm_pipeline.panel import Panel
from mmm_pipeline.simulate import WORLDS, simulate

PEOPLE = np.array([1.0, 2.0, 4.0, 8.0])
STRENGTH = np.array([200, 300, 400, 500])


@pytest.fixture(scope="module")
def truth():
    """`local` works better in larger geos and never ran in the first; `tv` is bought nationally."""
    rng, weeks = np.random.default_rng(1), simulate("geo", 0).panel.weeks
    local = rng.lognormal(0, 0.6, (len(weeks), 4)) * [0, 1, 1, 1]
    tv = np.tile(rng.lognormal(0, 0.6, (len(weeks), 1)), 4)
    per_head = np.stack([local, tv], axis=-1)
    effects = np.stack([STRENGTH * local / (1 + local), 300 * tv / (1 + tv)], axis=-1) * PEOPLE[:, None]
    base = 1000 + np.cumsum(rng.normal(0, 8, (len(weeks), 1)), axis=0) + rng.normal(0, 12, local.shape)
    outcome, spend = base * PEOPLE + effects.sum(axis=-1), 50 * per_head * PEOPLE[:, None]
    return Panel(weeks, ("local", "tv"), outcome, spend, tuple("ABCD"), population=PEOPLE), effects


@pytest.fixture(scope="module")
def regional_test(truth):
    panel, effects = truth
    start, lift = panel.weeks[80].date(), effects[80:88, 1, 0].sum()
    end, spend = start + timedelta(weeks=8, days=-1), panel.spend[80:88, 1, 0].sum()
    return Anchor("b", ("local",), "lift", lift, 0.05 * lift, start, end, spend=spend, geos=("B",))


@pytest.fixture(scope="module")
def fit(truth, regional_test, short):
    return fit_model(truth[0], short(), [regional_test], calibrated=True)


def test_roas_is_recovered_in_each_geo_and_in_total(truth, fit):
    panel, effects = truth
    table = geo_roas_table([fit], 0.95)
    ran = panel.spend.sum(axis=0) > 0
    assert len(table) == 7
    true, tested = effects.sum(axis=0)[ran] / panel.spend.sum(axis=0)[ran], table["channel"] == "local"
    np.testing.assert_allclose(table["roas"][tested], true[tested], rtol=0.1)
    assert ((table["roas_low"] < true) & (true < table["roas_high"])).all()
    np.testing.assert_allclose(fit.geo_contribution.sum(axis=1), fit.contribution)


def test_a_geo_test_is_replayed_in_its_own_geos(fit, regional_test):
    per_spend = replace(regional_test, metric="roas")
    in_b, in_d = np.median(fit.predict_anchors([per_spend, replace(per_spend, geos=("D",))]), axis=0)
    assert in_b == pytest.approx(regional_test.estimate / regional_test.spend, rel=0.08)
    assert in_d > 1.3 * in_b


def test_a_design_counts_once_and_its_spend_is_no_trace_of_demand(truth, short):
    """Steady `tv` swings by geo in the last 20 weeks alone, so only the test can tell its effect."""
    panel, effects = truth
    tested, per_head = slice(84, None), np.ones(panel.outcome.shape)
    per_head[tested] = [0.5, 1.5, 1.5, 0.5]
    spend = np.stack([panel.spend[..., 0], 50 * per_head * PEOPLE], axis=-1)
    outcome = panel.outcome - effects[..., 1] + 300 * per_head / (1 + per_head) * PEOPLE
    ran, slope = replace(panel, outcome=outcome, spend=spend), 300 * (1.5 / 2.5 - 0.5 / 1.5) / 50
    dates = panel.weeks[84].date(), panel.last_day, None
    anchor = Anchor("q", ("tv",), "roas", slope, 0.5, *dates, 0.5, 1.5, recorded="both", geos=panel.geos)

    def fitted(anchors, **changes):
        fit = fit_model(ran, short(**changes), anchors, calibrated=True)
        return fit, fit.predict_anchors([anchor])[:, 0]

    (declared, read), (_, without) = fitted([anchor]), fitted([anchor.muted()])
    undeclared, from_sales = fitted([], bias_terms=False)
    # The sales alone would tell the result. Declared, they add nothing to the anchor.
    assert from_sales.std() < 0.33 < read.std() < 0.58
    assert without.std() > 2 * from_sales.std()
    assert np.median(read) == pytest.approx(slope, abs=0.6)
    own_traces = [np.abs(fit.design.linear.bias.values[1]).max() for fit in (declared, undeclared)]
    assert own_traces[0] < 1e-3 < 1 < own_traces[1]


def test_a_stored_geo_fit_decomposes_and_forecasts(truth, fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, panel = Fit.load(tmp_path / "fit.nc"), truth[0]
    np.testing.assert_allclose(
        loaded.decomposition().groupby("week")["value"].sum(), panel.outcome.sum(axis=1)
    )
    coming = loaded.forecast(loaded.future_panel(panel.spend[-4:]))
    np.testing.assert_allclose(np.median(coming, axis=0), panel.outcome[-4:], rtol=0.06)


def test_many_geos_do_not_turn_their_own_seasons_into_media(short):
    """Were each geo's response to the drivers held fixed, a huge, flat and additive channel would undo its noise."""
    business = simulate(replace(WORLDS["geo"], geos=40, channels=4, hidden_sd=0.02), 0)
    fit = fit_model(business.panel, short(), business.tests(2), calibrated=True)
    assert np.median(fit.values["demand_power"]) > 0.5
    assert np.median(fit.contribution.sum(axis=1)) == pytest.approx(business.geo_contribution.sum(), rel=0.3)
    # With so many parameters the chains run twice as long, and the draws that were asked for are kept.
    assert fit.draws == fit.settings.sampler.chains * fit.settings.sampler.draws
    assert fit.stats["n_steps"].min() >= 2


@pytest.mark.slow
def test_a_signed_control_of_one_geo_keeps_its_evidence(short):
    panel = simulate(replace(WORLDS["geo"], geos=12, channels=2, hidden_sd=0.0), 0).panel
    promoted = np.zeros((*panel.outcome.shape, 1))
    promoted[::4, 0] = 1
    outcome = panel.outcome * (1 + 0.3 * promoted[..., 0])
    controls = np.concatenate([panel.control_values, promoted], axis=-1)
    panel = replace(panel, outcome=outcome, controls=(*panel.controls, "fair"), control_values=controls)
    fit = fit_model(panel, short(control_signs={"fair": "positive"}), calibrated=False)
    on, off = (
        fit.forecast(fit.future_panel(panel.spend[:1], controls[:1] * [1, 1, held])) for held in (1, 0)
    )
    lift = (on / off)[:, 0, 0]
    assert np.median(lift) == pytest.approx(1.3, abs=0.05)
    assert lift.std() < 0.03
