"""The compiled density and the curves, against independent implementations."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft, stats

from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model import Fit, curves
from mmm_pipeline.model.baseline import (
    LEVEL_SD,
    MISSING_SD,
    SLOW_MEMORY,
    Noise,
    prior_precisions,
    rotate,
    rotate_back,
    variances,
)
from mmm_pipeline.model.compiled.density import Density
from mmm_pipeline.model.compiled.flatten import graph_digest
from mmm_pipeline.model.design import Design
from mmm_pipeline.model.parameters import scores_at, values_at
from mmm_pipeline.model.priors import ROAS_LEVEL_SD
from mmm_pipeline.model.sampling import density_of
from mmm_pipeline.model.spectrum import Basis, band_starts, frequencies, geo_rotation
from mmm_pipeline.simulate import WORLDS, simulate


def waves(kept):
    """The basis and its frequencies: the cosines, or the principal components of a random walk in the kept weeks."""
    weeks = np.flatnonzero(kept)
    if kept.all():
        return fft.dct(np.eye(len(weeks)), norm="ortho", axis=0), np.pi * weeks / len(weeks)
    centring = np.eye(len(weeks)) - 1 / len(weeks)
    variance, components = np.linalg.eigh(centring @ np.minimum.outer(weeks, weeks) @ centring)
    # The level comes first, and then the components from the largest down.
    order = [0, *range(len(weeks) - 1, 0, -1)]
    return components.T[order], np.append(0, 2 * np.arcsin(0.5 / np.sqrt(variance[order[1:]])))


def by_dense_algebra(design, sampled):
    """The same model as one multivariate normal over every geo and week, with nothing rotated or integrated."""
    scores = scores_at(design.parameters, sampled)
    fit, data = Fit(design, True, values_at(design.parameters, scores), None), design.outcome
    values = {name: value[0] for name, value in fit.values.items()}
    kept = ~design.unseen.all(axis=0)
    geos, weeks = len(data.share), kept.sum()
    cosine, angles = waves(kept)
    bands = np.split(angles, band_starts(weeks)[1:])
    frequency = np.concatenate([np.full(len(band), band.mean()) for band in bands])

    def covariance(process):
        power = values["noise"][process] ** 2 + (np.arange(weeks) == 0) * weeks * LEVEL_SD**2
        for sd, memory in (("trend", values["trend_memory"][process]), ("slow_trend", SLOW_MEMORY)):
            power = (
                power
                + values[sd][process] ** 2 * (1 - memory**2) / abs(1 - memory * np.exp(1j * frequency)) ** 2
            )
        return cosine.T @ np.diag(power) @ cosine

    own_variance = data.own_scale.ravel() ** 2
    total = np.kron(np.diag(own_variance), covariance(0))
    if geos > 1:
        total += np.kron(np.ones((geos, geos)), covariance(1))
    # The simulated geos have the same drivers. What those explain of a geo's gap to the others is taken out.
    explained = data.departures[0][:, kept].T @ data.departures[0][:, kept]
    gap = np.eye(geos) - 1 / own_variance / (1 / own_variance).sum()
    keep = np.eye(geos * weeks) - np.kron(gap, explained)
    taken = (
        (geos - 1)
        * np.diag(cosine @ explained @ cosine.T)
        @ np.log(np.diag(cosine @ covariance(0) @ cosine.T))
    )
    terms = design.linear.values[..., kept].reshape(-1, geos * weeks) @ keep.T
    total += (
        terms.T
        / prior_precisions(np, values["term_scale"], design.linear.base_scale, design.linear.scale_map)
        @ terms
    )

    media = fit.responses(design.history)[0][0]
    assert (media.sum(axis=0) / data.ceiling).max() < 0.7, "the barrier on the baseline should be idle here"
    residual = data.share - data.prior_mean - media / data.demand
    if "signed_effect" in values:
        residual -= np.tensordot(values["signed_effect"], design.linear.signed(design.drivers.values), 1)
    residual[design.unseen & kept] += MISSING_SD * values["missing_outcome"]
    se = np.array([fit.effective_se(anchor) for anchor in fit.anchors])
    errors = np.diag(se**2)
    errors[0, 1] = errors[1, 0] = dict(fit.anchors[0].correlations).get(fit.anchors[1].id, 0) * np.prod(
        [a.se for a in fit.anchors]
    )
    misses = fit.predict_anchors(fit.anchors)[0] - [anchor.estimate for anchor in fit.anchors]
    return (
        stats.multivariate_normal(cov=total).logpdf(keep @ residual[:, kept].ravel())
        + taken / 2
        + stats.norm(ROAS_LEVEL_SD * values["roas_level"], values["roas_spread"])
        .logpdf(scores.pop("roas"))
        .sum()
        + sum(stats.norm.logpdf(score).sum() for score in scores.values())
        - misses @ np.linalg.solve(errors, misses) / 2
    )


@pytest.mark.parametrize("excluded", [[], [0, 20, *range(30, 45)]], ids=["whole", "gaps"])
@pytest.mark.parametrize("geos", [1, 3])
def test_density_and_gradient_are_those_of_the_whole_multivariate_normal(geos, excluded):
    business = simulate(replace(WORLDS["real"], geos=geos, weeks=60, channels=3), 0)
    outcome, spend = business.panel.outcome.copy(), business.panel.spend.copy()
    outcome[excluded], spend[excluded] = np.nan, 0
    lift, other = business.tests(2)
    if geos > 1:
        lift = replace(lift, geos=business.panel.geos[:1], recorded="high")
    as_cpa = replace(other, metric="cpa", estimate=other.spend / other.estimate, se=0.05)
    design = Design(
        replace(business.panel, outcome=outcome, spend=spend), ModelSettings(), (lift, as_cpa), True
    )
    assert_matches_dense_algebra(design)


def assert_matches_dense_algebra(design):
    density = density_of(design)
    start, end, direction = np.random.default_rng(0).normal(0, 0.3, (3, density.size))

    def dense(point):
        return by_dense_algebra(design, density.split(point[None]))

    expected = dense(end) - dense(start)
    assert density(end)[0] - density(start)[0] == pytest.approx(expected, rel=1e-7)
    step = 1e-6 * direction
    slope = (dense(start + step) - dense(start - step)) / 2e-6
    assert density(start)[1] @ direction == pytest.approx(slope, rel=1e-4)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(1, 105)), max_size=8), st.floats(0.2, 0.9))
def test_gaps_leave_the_trends_covariance_close_to_that_of_its_processes(gaps, memory):
    kept = np.ones(320, bool)
    for first, length in gaps:
        kept[first : first + length] = False
    kept[-30:] = True
    kept[0] = False
    weeks, basis = np.flatnonzero(kept), Basis.over(kept)
    noise = Noise(*np.array([[0.02], [0.03], [memory], [0.03]]))
    lags = abs(weeks[:, None] - weeks)
    exact = 0.02**2 * (lags == 0) + 0.03**2 * (memory**lags + SLOW_MEMORY**lags) + LEVEL_SD**2
    rows = basis.matrix[:, kept] / np.sqrt(variances(noise, *frequencies(basis), np.ones((1, 1)))).T
    ratios = np.linalg.eigvalsh(rows @ exact @ rows.T)
    divergence = (ratios - 1 - np.log(ratios)).sum() / 2
    assert divergence < 0.1 * (len(gaps) + 2)


def test_the_cache_serves_any_pymc_model_and_knows_it_by_its_graph():
    import pymc as pm

    def regression(observed, prior_sd=2.0):
        with pm.Model(coords={"row": range(len(observed))}) as model:
            mean, sd = pm.Normal("mean", 0, prior_sd, dims="row"), pm.HalfNormal("sd")
            pm.Normal("y", mean, sd, observed=pm.Data("observed", observed, dims="row"))
        return model

    first, longer = (Density.of(lambda y=y: regression(y)) for y in ([1.0, 2.0], [1.0, 2.0, 4.0]))
    assert first.function is longer.function
    expected = stats.norm(0, 2).logpdf(0) * 3 + stats.halfnorm.logpdf(1) + stats.norm.logpdf([1, 2, 4]).sum()
    assert longer(np.zeros(4))[0] == pytest.approx(expected)
    assert graph_digest(regression([1.0], 3.0)) != graph_digest(regression([1.0]))


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(2, 2000))
def test_bands_cover_every_frequency_and_are_a_tenth_wide_at_most(weeks):
    starts = band_starts(weeks)
    widths = np.diff(starts, append=weeks)
    assert starts[0] == 0 and widths.min() >= 1
    assert (widths <= np.maximum(starts / 10, 1)).all()


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(1, 40))
def test_the_rotation_gathers_what_geos_share_and_can_be_undone(geos):
    rng = np.random.default_rng(geos)
    data, values = SimpleNamespace(**geo_rotation(rng.lognormal(size=geos))), rng.normal(size=(geos, 5))
    np.testing.assert_allclose(rotate_back(data, rotate(data, values)), values)
    np.testing.assert_allclose(rotate(data, np.ones((geos, 1)))[1:], 0, atol=1e-12)


def test_the_gradient_is_right_with_every_extra():
    business = simulate(replace(WORLDS["real"], weeks=60, channels=3), 0)
    frequency = np.random.default_rng(0).uniform(1, 4, business.panel.spend.shape)
    panel = replace(business.panel, exposure=business.panel.spend, frequency=frequency)
    kinds = [{"saturation": "hill", "max_lag": 3}, {"saturation": "logistic"}, {"carryover": "delayed"}]
    model = ModelSettings(
        channels=dict(zip(panel.channels, kinds, strict=True)), control_signs={"price": "negative"}
    )
    one, other = business.tests(2)
    linked = replace(one, correlations=((other.id, 0.6),)), replace(other, correlations=((one.id, 0.6),))
    design = Design(panel, model, linked, True)
    assert_matches_dense_algebra(design)


@pytest.mark.parametrize(
    "curve",
    [curves.FLEXIBLE, curves.HILL, curves.LOGISTIC, curves.GEOMETRIC, curves.DELAYED],
    ids=lambda curve: curve.name,
)
def test_the_closed_forms_are_pymc_marketings_curves(curve):
    from pytensor.xtensor import as_xtensor

    stated = {"half_saturation": 1.5, "s_shape": 1.0, "slope": 1.4, "carryover": 0.6, "delay": 2.0}
    given = np.eye(8)[0] if curve in curves.CARRYOVERS.values() else np.linspace(0, 4, 8)
    arguments = [np.float64(stated[name]) for name in curve.arguments]
    theirs = curve.symbolic(as_xtensor(given, dims=("lag",)), *map(as_xtensor, arguments))
    np.testing.assert_allclose(curve.numeric(given, *arguments), theirs.eval(mode="FAST_COMPILE"), atol=1e-9)
