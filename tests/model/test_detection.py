"""What the model concludes from a panel before it is fitted."""

from dataclasses import replace

import numpy as np
import pytest

from mmm_pipeline.analysis.priors import learning_findings
from mmm_pipeline.analysis.validation.dynamics import dynamics_findings
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model import fit_model
from mmm_pipeline.model.design import Design
from mmm_pipeline.model.detection import adjusted
from mmm_pipeline.model.detection.suggestions import suggested_links
from mmm_pipeline.model.funnel import Funnel
from mmm_pipeline.simulate import WORLDS, simulate
from tests.model.test_terms import SEARCH, SOCIAL, TV, Truth


def design_of(panel, anchors=(), **settings):
    return adjusted(Design(panel, ModelSettings(**settings), tuple(anchors), True))


@pytest.mark.parametrize("world", ["clean", "real", "dominant", "counts", "geo"])
def test_an_ordinary_business_needs_no_adjustment(world):
    for seed in range(5):
        design = design_of(simulate(world, seed).panel)
        found = design.adjustments
        assert not (found.odd_weeks or found.followers or found.drift or suggested_links(design))


def test_one_odd_week_does_not_move_roas(national, bursts, short):
    outcome = 1000 + (300 * bursts / (bursts + 100)).sum(axis=1)
    panel, week = national(outcome, bursts), int(bursts[:, 0].argmax())
    wild = replace(panel, outcome=panel.outcome * np.where(np.arange(len(outcome)) == week, 3, 1)[:, None])
    plain, odd = (fit_model(each, short(), calibrated=False) for each in (panel, wild))
    assert odd.design.adjustments.odd_weeks == (panel.weeks[week].date(),)
    np.testing.assert_allclose(np.median(odd.roas, axis=0), np.median(plain.roas, axis=0), rtol=0.05)
    np.testing.assert_allclose(odd.decomposition().groupby("week")["value"].sum(), wild.outcome[:, 0])


def test_a_new_level_is_no_odd_week(national, bursts):
    for start in (60, 128):
        assert not design_of(national(1000 + 500.0 * (np.arange(130) >= start), bursts)).adjustments.odd_weeks


def test_a_commission_is_unmeasured_and_takes_no_credit_from_another_channel(national, bursts, short, rng):
    effect = 500 * bursts[:, 0] / (bursts[:, 0] + 100)
    outcome = (1000 + effect) * rng.lognormal(0, 0.05, len(effect))
    panel = national(outcome, np.column_stack([bursts[:, 0], 0.02 * outcome * rng.lognormal(0, 0.03, 130)]))
    fit = fit_model(panel, short(), calibrated=True)
    assert fit.unmeasured == ("b",)
    assert np.median(fit.contribution[:, 0]) == pytest.approx(effect.sum(), rel=0.15)
    assert dynamics_findings(fit, 0.9).checks[1].status == "review"
    assert not design_of(panel, channels={"b": {"follows_outcome": False}}).adjustments.followers


def test_a_six_week_channel_is_unmeasured_in_every_verdict_until_it_is_tested(business, short):
    spend = business.panel.spend.copy()
    spend[:-6, :, 0] = 0
    fit = fit_model(replace(business.panel, spend=spend), short(), calibrated=True)
    name = business.panel.channels[0]
    assert fit.unmeasured == (name,)
    assert name in learning_findings(fit, 0.9).checks[0].detail
    test = replace(business.test(name), start=None, end=None, read_until=None)
    assert not replace(fit, design=replace(fit.design, anchors=(test,))).unmeasured


def test_tests_that_agree_or_ran_together_leave_the_effect_steady():
    truth = Truth()
    early, next_to_it, late = (truth.holdout(SOCIAL, week) for week in (20, 22, 70))
    assert not design_of(truth.panel, [early, late]).adjustments.drift
    halved = replace(next_to_it, estimate=next_to_it.estimate / 2)
    assert not design_of(truth.panel, [early, halved]).adjustments.drift
    moved = [early, replace(late, estimate=late.estimate / 2)]
    assert design_of(truth.panel, moved).adjustments.drifting == (SOCIAL,)
    assert not design_of(truth.panel, moved, channels={SOCIAL: {"drifts": False}}).adjustments.drift


def test_geos_show_a_shift_without_any_test():
    world = replace(WORLDS["clean"], geos=30, channels=2, jump=3.0, own_sd=(0.5, 0.5), media_share=(0.4, 0.4))
    business = simulate(world, 0)
    largest = business.panel.channels[business.panel.spend.sum(axis=(0, 1)).argmax()]
    assert design_of(business.panel).adjustments.drifting == (largest,)


def test_a_link_is_suggested_until_it_is_declared_and_its_share_is_recovered():
    panel = Truth().panel
    assert suggested_links(design_of(panel)) == [(TV, SEARCH)]
    declared = design_of(panel, channels={SEARCH: {"driven_by": [TV]}})
    assert not suggested_links(declared)
    (link,) = declared.adjustments.links
    assert (link.share, link.carryover) == pytest.approx((0.5, 0.4), abs=0.1)


def test_a_cut_runs_down_a_chain():
    design = design_of(Truth().panel, channels={SOCIAL: {"driven_by": [SEARCH]}, SEARCH: {"driven_by": [TV]}})
    funnel, usual = Funnel(design.media), design.media.exposure
    assert funnel.below((TV,)) == (SEARCH, SOCIAL)
    cut, kept = funnel.pulls(usual * np.array([1, 1, 1, 0])[:, None, None], usual).mean(axis=(2, 3))
    assert cut[1] == 0 and 0.4 < cut[2] / kept[2] < 0.8
