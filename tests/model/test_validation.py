from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from scipy import stats

from mmm_pipeline.analysis.validation.backtests import backtest_findings, known_by
from mmm_pipeline.analysis.validation.residuals import in_sample_findings
from mmm_pipeline.analysis.validation.scores import crps
from mmm_pipeline.analysis.validation.specifications import specification_findings
from mmm_pipeline.anchors import Anchor
from mmm_pipeline.model import fit_model
from mmm_pipeline.model.compiled.density import LOADED


def test_crps_is_the_closed_form_for_a_normal(rng):
    actual = np.array([0.0, 1.5, -3.0])
    expected = actual * (2 * stats.norm.cdf(actual) - 1) + 2 * stats.norm.pdf(actual) - 1 / np.sqrt(np.pi)
    np.testing.assert_allclose(crps(rng.normal(size=(50_000, 3)), actual), expected, atol=0.01)


def test_a_backtest_knows_only_the_anchors_of_its_day(business):
    past = business.panel.select_weeks(slice(100))
    early, late = business.test("tv", first_week=92), business.test("tv", first_week=93)
    reported_late = replace(early, id="reported", known_on=past.last_day + timedelta(days=1))
    undated = Anchor("undated", ("tv",), "roas", 2, 1)
    assert known_by([early, late, reported_late, undated], past) == [early]


def test_a_backtest_cannot_see_the_weeks_that_it_predicts(business, short):
    outcome = business.panel.outcome.copy()
    outcome[-8:] *= 2
    later = {name: getattr(business.panel, name).copy() for name in ("spend", "control_values")}
    for values in later.values():
        values[-8:] *= 1.01
    settings = short(validation={"origins": 1})
    plain, changed = (
        backtest_findings(fit_model(panel, settings, calibrated=True), 0.9)
        for panel in (business.panel, replace(business.panel, outcome=outcome, **later))
    )
    np.testing.assert_array_equal(
        *(found.tables["backtest_weeks"]["predicted"] for found in (plain, changed))
    )
    assert [found.checks[0].status for found in (plain, changed)] == ["pass", "review"]


def test_the_residual_check_names_a_wild_week(business, calibrated, short):
    assert in_sample_findings([calibrated], 0.9).checks[0].status == "pass"
    outcome = business.panel.outcome.copy()
    outcome[70] *= 1.8
    (check,) = in_sample_findings(
        [fit_model(replace(business.panel, outcome=outcome), short(), calibrated=True)], 0.9
    ).checks
    assert f"{business.panel.weeks[70]:%Y-%m-%d}" in check.detail


def test_a_lag_that_is_too_short_shows_as_sensitivity_at_no_compile(national, bursts, short):
    stock = np.convolve(bursts[:, 0], 0.2 * 0.8 ** np.arange(13))[: len(bursts)]
    fit = fit_model(national(1000 + 4 * stock + bursts[:, 1], bursts), short(max_lag=1), calibrated=True)
    compiled = len(LOADED)
    table = specification_findings(fit, 0.9).tables["specifications"].set_index(["specification", "channel"])
    assert table.loc[("carryover of 12 weeks", "a"), "outside_interval"]
    assert table.loc[("carryover of 12 weeks", "a"), "roas"] == pytest.approx(3.8, rel=0.3)
    assert len(LOADED) == compiled
