from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.analysis import gate
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.config.operations import GateSettings
from mmm_pipeline.model import Fit, fit_model
from mmm_pipeline.panel import Panel
from mmm_pipeline.simulate import simulate
from mmm_pipeline.warehouse import published_run

SETTINGS = GateSettings()


def steady(weeks=110, geos=("national",)):
    rng = np.random.default_rng(0)
    shape = (weeks, len(geos))
    dates = pd.date_range("2023-01-02", periods=weeks, freq="7D")
    return Panel(dates, ("tv", "web"), rng.normal(1000, 50, shape), rng.uniform(50, 100, (*shape, 2)), geos)


def scaled(panel, name, where, factor):
    values = getattr(panel, name).copy()
    values[where] *= factor
    return replace(panel, **{name: values})


def verdict(panel, trusted_weeks=-1):
    return gate.new_weeks_check(panel, panel.select_weeks(slice(trusted_weeks)), SETTINGS)


@pytest.mark.parametrize("factor", [10, 0.1, 0, 1000, -1])
def test_a_new_week_out_of_all_proportion_fails_by_its_date(factor):
    panel = scaled(steady(), "outcome", -2, factor)
    found = verdict(panel, -3)
    assert found.status == "fail" and f"{panel.weeks[-2]:%Y-%m-%d}" in found.detail
    assert f"{panel.weeks[-1]:%Y-%m-%d}" not in found.detail


def test_a_peak_that_the_business_has_had_before_passes():
    panel = scaled(steady(), "outcome", [-53, -1], 4.5)
    assert verdict(panel).status == "pass"
    assert verdict(scaled(steady(), "outcome", -1, 4.5)).status == "fail"


def test_a_restated_week_is_judged_and_a_released_one_is_not_again():
    slipped = scaled(steady(), "outcome", 60, 10)
    assert gate.new_weeks_check(slipped, steady(), SETTINGS).status == "fail"
    assert verdict(slipped).status == "pass"


def test_a_first_run_is_judged_on_its_last_week():
    assert gate.new_weeks_check(scaled(steady(), "outcome", -1, 10), None, SETTINGS).status == "fail"


def test_a_slip_in_one_geo_of_many_names_the_geo():
    found = verdict(scaled(steady(geos=tuple("abcdefghij")), "outcome", (-1, 3), 10))
    assert found.status == "fail" and 'geo "d"' in found.detail


def test_an_empty_week_in_a_tiny_geo_passes():
    tiny = scaled(steady(geos=("city", "village")), "outcome", (slice(None), 1), 0.003)
    assert verdict(scaled(tiny, "outcome", (-1, 1), 0)).status == "pass"


def test_an_excluded_week_and_a_bigger_campaign_pass_but_spend_in_cents_does_not():
    assert verdict(scaled(steady(), "outcome", -1, np.nan)).status == "pass"
    assert verdict(scaled(steady(), "spend", (-1, 0, 0), 4)).status == "pass"
    assert '"tv"' in verdict(scaled(steady(), "spend", (-1, 0, 0), 100)).detail


def test_no_week_of_twenty_ordinary_businesses_fails():
    for seed in range(20):
        assert verdict(simulate("real", seed).panel, 104).status == "pass"


def test_a_likely_negative_baseline_fails_and_one_bad_quarter_asks_for_review():
    noise = np.random.default_rng(0).normal(0, 1, (200, 104))
    dip = np.where(np.arange(104) < 13, -2.0, 5.0)
    statuses = [gate.baseline_check(noise + level, SETTINGS).status for level in (-1, dip, 1)]
    assert statuses == ["fail", "review", "pass"]


def test_a_fit_that_does_not_converge_after_its_retry_fails_unless_it_is_the_naive_one(ran_once):
    good = Fit.load(published_run(ran_once.project).posterior("calibrated"))
    hasty = ModelSettings(sampler={"draws": 50, "tune": 50, "retries": 1})
    poor = fit_model(good.panel, hasty, calibrated=False)
    assert gate.convergence_check(poor, good).status == "fail"
    assert "in 2 attempts" in gate.convergence_check(poor, good).detail
    assert gate.convergence_check(good, poor).status == "review"
    assert gate.convergence_check(good, good).status == "pass"
    assert "anchor in conflict" not in gate.convergence_check(poor, good).detail
    anchored = replace(good, diagnostics=poor.diagnostics)
    assert "Look first at any anchor in conflict" in gate.convergence_check(anchored, good).detail
