from dataclasses import replace

import numpy as np

from mmm_pipeline.analysis import gate
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.config.operations import GateSettings
from mmm_pipeline.model import Fit, fit_model
from mmm_pipeline.runs import published_run

SETTINGS = GateSettings()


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
