"""A year of quarterly tests, chosen by the product's advice, by spend or at random."""

import numpy as np
import pandas as pd

from mmm_pipeline.analysis.plan import make_plan
from mmm_pipeline.config import Settings
from mmm_pipeline.config.plan import PlanSettings
from mmm_pipeline.experiments.ranking import rank_channels
from mmm_pipeline.lab.estimate import MAX_MOVE, best_plan
from mmm_pipeline.model import quick_fits
from mmm_pipeline.simulate import simulate

QUARTER, QUARTERS = 13, 4
RANDOM_ROTATIONS = 3
BOLD = PlanSettings(
    baseline="latest", max_move=MAX_MOVE, max_move_untested=MAX_MOVE, max_loss_chance=1, noise_guard=0
)
SETTINGS = Settings(
    sales={"file": "data.csv", "date": "week", "outcome": "revenue"},
    spend=[{"file": "data.csv", "date": "week", "channels": ["tv"]}],
)


def quarter_start(business, quarter):
    return len(business.panel.weeks) - QUARTER * (QUARTERS - quarter)


def run_test(business, channel, quarter):
    """A holdout in the quarter's four busiest weeks that leave time to read it. None if all are dark."""
    first = quarter_start(business, quarter)
    spend = business.panel.spend[first : first + QUARTER - 4, :, business.panel.channels.index(channel)].sum(
        axis=1
    )
    busy = np.convolve(spend, np.ones(4), "valid")
    return [business.test(channel, first_week=first + int(busy.argmax()))] if busy.any() else []


def advised_tests(business):
    """Each quarter's advice comes from the data and the results known before that quarter."""
    anchors = []
    for quarter in range(QUARTERS):
        known = business.panel.select_weeks(slice(quarter_start(business, quarter)))
        (fit,) = quick_fits([(known, SETTINGS.model, anchors, True)])
        anchors += run_test(business, rank_channels(fit, SETTINGS)["channel"][0], quarter)
    return anchors


def fixed_tests(business, order):
    channels = business.panel.channels
    return [
        test for quarter in range(QUARTERS) for test in run_test(business, channels[order[quarter]], quarter)
    ]


def regrets(seed):
    """The share of the best plan's true gain that each rotation's plan misses."""
    business, rng = simulate("real", seed), np.random.default_rng(seed)
    panel, current = business.panel, business.current_plan.sum(axis=(0, 1))
    by_spend = np.argsort(-panel.spend[: quarter_start(business, 0)][-52:].sum(axis=(0, 1)))
    rotations = [("advice", advised_tests(business)), ("spend", fixed_tests(business, by_spend))]
    rotations += [
        ("random", fixed_tests(business, rng.permutation(len(current)))) for _ in range(RANDOM_ROTATIONS)
    ]
    fits = quick_fits([(panel, SETTINGS.model, anchors, True) for _, anchors in rotations])
    best, found = business.gain(best_plan(business.gain, current)), []
    for fit in fits:
        multiples = np.divide(
            make_plan(fit, BOLD).planned, current, out=np.ones(len(current)), where=current > 0
        )
        found.append(1 - business.gain(multiples) / best)
    return pd.Series(found).groupby([name for name, _ in rotations]).mean()
