"""Awkward but legitimate input."""

import os
import signal
import threading
from dataclasses import replace

import numpy as np
import pytest

from mmm_pipeline.analysis.validation.specifications import alternatives
from mmm_pipeline.anchors import Anchor
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.model import check_settings, fit_model, prior_fit
from mmm_pipeline.model.design import Design
from mmm_pipeline.simulate import simulate


@pytest.fixture(scope="module")
def by_geo():
    return simulate("geo", 1).panel


def test_a_plan_buys_impressions_at_each_geos_own_price(by_geo):
    panel = replace(by_geo, exposure=by_geo.spend * np.repeat([50.0, 200.0], 4)[:, None])
    coming = prior_fit(panel, ModelSettings(), 2).future_panel(panel.spend[-13:])
    np.testing.assert_allclose(coming.exposure, panel.exposure[-13:])


def test_a_launch_market_with_tiny_sales_leaves_the_other_geos_on_their_scale(by_geo):
    launch = replace(by_geo, outcome=by_geo.outcome * [0.002, *[1] * 7])
    plain, beside = (
        prior_fit(panel, ModelSettings(), 2).design.media.exposure[:, 1:] for panel in (by_geo, launch)
    )
    assert beside.mean() == pytest.approx(plain.mean(), rel=0.3)


def test_a_price_that_first_changes_in_one_geo_gives_a_sane_forecast(by_geo):
    controls = by_geo.control_values.copy()
    controls[:, 0, 0] = np.where(np.arange(len(controls)) < 96, 0.99, 1.04)
    panel = replace(by_geo, control_values=controls)
    drivers = prior_fit(panel.select_weeks(slice(96)), ModelSettings(), 2).design.drivers
    assert np.abs(drivers.at(panel.select_weeks(slice(96, None)))).max() < 5


def test_a_short_history_is_not_extrapolated_into_a_season(business):
    fit = prior_fit(business.panel.select_weeks(slice(15)), ModelSettings(), 2)
    drivers = fit.design.drivers
    coming = drivers.log_demand_at(drivers.at(fit.future_panel(np.tile(fit.panel.spend, (2, 1, 1)))))
    assert drivers.log_demand.min() <= coming.min() <= coming.max() <= drivers.log_demand.max()


def test_a_fraction_can_be_fixed_at_zero_but_a_range_cannot_reach_one(business):
    assert (
        prior_fit(business.panel, ModelSettings(priors={"demand_power": 0})).values["demand_power"].max()
        < 1e-5
    )
    with pytest.raises(InputError, match=r"as with 0\.95"):
        check_settings(business.panel, ModelSettings(priors={"carryover": "90% between 0.2 and 1"}))


def test_a_muted_test_says_nothing_and_still_keeps_its_weeks_out(business):
    test = replace(business.test("tv"), recorded="low").muted()
    design = Design(business.panel, ModelSettings(calibration="prior"), (test,), True)
    assert (len(design.data["anchor_se"]), (~design.kept).sum(), design.pooled.sum()) == (0, 8, 7)


def test_a_negative_result_counts_on_the_prior_route(business, short):
    negative = Anchor("none", ("tv",), "roas", -0.2, 0.3)
    fit = fit_model(business.panel, short(calibration="prior"), [negative], calibrated=True)
    assert np.median(fit.predict_anchors([negative])) < 0.8


def test_a_weight_on_a_fixed_roas_is_refused(business, short):
    weighted = Anchor("half", ("tv",), "roas", 3, None, weight=0.5)
    with pytest.raises(InputError, match="fixes what it measures"):
        fit_model(
            business.panel, short(channels={"tv": {"priors": {"roas": 2}}}), [weighted], calibrated=True
        )


def test_other_curves_are_tried_on_a_channel_with_its_own_slope(business):
    settings = ModelSettings(saturation="hill", channels={"tv": {"priors": {"slope": 3}}})
    concave = alternatives(settings, any_slope=True)["concave curves"]
    np.testing.assert_allclose(prior_fit(business.panel, concave, 2).values["slope"], 1)


def test_a_channel_that_has_just_begun_is_not_tested_in_the_lab(business):
    spend = business.panel.spend.copy()
    spend[:-3, :, 0] = 0
    tests = simulate("real", 0, spend_of=replace(business.panel, spend=spend)).tests(7)
    assert sorted(test.channels[0] for test in tests) == list(business.panel.channels[1:])


def test_ctrl_c_stops_a_fit(calibrated):
    endless = calibrated.settings.with_sampler(draws=100_000)
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        fit_model(calibrated.panel, endless, calibrated=False)
    signal.signal(signal.SIGINT, previous)
