from dataclasses import replace
from datetime import date
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import multivariate_normal

from mmm_pipeline.analysis.audit.variants import MUTED, rescaling
from mmm_pipeline.anchors import Anchor, anchors_fingerprint
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model.evidence import error_correlation, observations
from mmm_pipeline.model.media import Media
from mmm_pipeline.model.replay import replay, shown_in_history
from mmm_pipeline.panel import Panel

CHANNELS, GEOS = ("a", "b", "c"), ("north", "east", "south", "west")
DATES = {"start": date(2024, 3, 4), "end": date(2024, 3, 31), "read_until": date(2024, 4, 14)}


@pytest.fixture
def panel():
    sizes = np.arange(1.0, 5.0)
    spend = np.random.default_rng(0).uniform(5, 10, (60, 1, 3)) * sizes[:, None]
    weeks = pd.date_range("2024-01-01", periods=60, freq="7D")
    return Panel(weeks, CHANNELS, np.tile(100 * sizes, (60, 1)), spend, GEOS)


def read_together(correlation):
    return [
        Anchor(name, (name,), "roas", 2.0, 0.5, **DATES, correlations=tuple(others))
        for i, name in enumerate(CHANNELS)
        for others in [[(other, correlation[i][j]) for j, other in enumerate(CHANNELS) if j != i]]
    ]


def correlation_of(anchors, panel, ageing=0.0):
    return error_correlation(observations(anchors, Media(panel, ModelSettings(ageing=ageing))))


def test_any_subset_of_a_test_keeps_its_own_correlations_and_ageing_weakens_them(panel):
    stated = np.array([[1, 0.6, -0.3], [0.6, 1, 0.1], [-0.3, 0.1, 1]])
    anchors = read_together(stated)
    for size in range(4):
        for kept in map(list, combinations(range(3), size)):
            own = [replace(a, widen=2.0) if i in kept else a.muted() for i, a in enumerate(anchors)]
            assert correlation_of(own, panel) == approx(stated[kept][:, kept])
    aged = observations(anchors, Media(panel, ModelSettings(ageing=0.3)))
    covariance = error_correlation(aged) * aged[0].se ** 2
    assert aged[0].se > 0.6
    assert covariance[0, 1:] == approx(0.5**2 * stated[0, 1:])


def test_correlations_that_cannot_all_hold_are_still_positive_definite(panel):
    assert np.linalg.eigvalsh(correlation_of(read_together(np.full((3, 3), -0.6)), panel)).min() > 1e-4


@pytest.mark.parametrize("scale", [(MUTED, 1, 1), (2, 2, 2), (1, MUTED, 0.5), (MUTED, MUTED, MUTED)])
def test_the_audit_reweights_by_the_joint_density_of_a_tests_results(scale):
    correlation, scale = np.array([[1, 0.6, -0.3], [0.6, 1, 0.1], [-0.3, 0.1, 1]]), np.array(scale)
    misses, kept = np.random.default_rng(0).normal(0, 0.5, (50, 3)), np.isfinite(scale)
    wanted = -multivariate_normal(cov=correlation).logpdf(misses)
    if kept.any():
        covariance = correlation[kept][:, kept] * np.outer(scale[kept], scale[kept])
        wanted += multivariate_normal(cov=covariance).logpdf(misses[:, kept])
    assert np.ptp(rescaling(misses, correlation, scale)[0] - wanted) < 1e-9


def test_correlations_count_in_a_fingerprint():
    first, second = (anchors_fingerprint(read_together(np.full((3, 3), value))) for value in (0.1, 0.2))
    assert first != second


def test_a_test_whose_arms_both_show_is_replayed_from_usual_spend_and_counts_once(panel):
    hidden = Anchor("a", ("a",), "roas", 2.0, 0.5, **DATES, spend_low=0.5, spend_high=1.5)
    shown, spend = replace(hidden, recorded="both"), panel.spend.copy()
    spend[9:13, :, 0] *= [1.5, 0.5, 0.5, 1.5]
    ran = replace(panel, spend=spend)
    found, wanted = replay(shown, Media(ran, ModelSettings())), replay(hidden, Media(panel, ModelSettings()))
    assert found.spend == approx(wanted.spend)
    assert found.rows.exposure == approx(wanted.rows.exposure)

    assert shown_in_history(replace(shown, geos=GEOS[:3]), ran).sum(axis=1).tolist() == [6, 6, 6, 6]
    assert shown_in_history(replace(shown, geos=GEOS[:2]), ran).sum(axis=1).tolist() == [6, 6, 0, 0]
    national = Panel(ran.weeks, CHANNELS, ran.outcome.sum(1, keepdims=True), spend.sum(1, keepdims=True))
    assert not shown_in_history(shown, national).any()
