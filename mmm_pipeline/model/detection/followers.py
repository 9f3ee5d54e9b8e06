"""Channels whose cost follows the outcome, as a commission does. Taken for a cause, one would explain everything."""

import numpy as np
import pandas as pd

from ...panel import Floats
from ..design import Design
from .regression import left_by

_LEAST_WEEKS = 26
# The variance of the weekly changes in cost per outcome, over that of the changes in the outcome.
_STEADY, _FIXED = 0.75, 0.02
# The share of those changes that the rest of the panel may explain.
_UNRELATED = 0.13


def followers_of(design: Design) -> tuple[str, ...]:
    stated = {name: own.follows_outcome for name, own in design.settings.channels.items()}
    return tuple(
        name
        for i, name in enumerate(design.panel.channels)
        if (_follows(design, i) if stated.get(name) is None else stated[name])
    )


def _follows(design: Design, channel: int) -> bool:
    """A commission is a steady share of the outcome, whatever made that outcome.

    A very strong channel is a steady share too. But its share moves with the outcome, with the other channels or
    with demand.
    """
    spend, outcome = design.panel.spend.T, design.panel.outcome.T
    outcome, cost = (np.diff(np.log(np.where(each > 0, each, np.nan))) for each in (outcome, spend[channel]))
    known = ~np.isnan(rate := cost - outcome)
    if (known & (outcome != 0)).any(axis=0).sum() < _LEAST_WEEKS:
        return False
    # Mean sizes and not variances, since a new rate of commission makes one large step.
    swing = (np.abs(rate[known]).mean() / np.abs(outcome[known]).mean()) ** 2
    if not _FIXED < swing < _STEADY:
        return bool(swing <= _FIXED)
    if _moves_with_outcome(spend[channel], design.panel.outcome.T):
        return False
    others = np.delete(design.media.scaled(design.panel), channel, axis=0)
    causes = np.diff(np.concatenate([design.drivers.values, np.log1p(others)]))
    near = np.nan_to_num([np.roll(outcome, weeks, axis=-1) for weeks in (-1, 0, 1)])
    return _explained(np.concatenate([causes, near]) * known, np.nan_to_num(rate), known.sum()) < _UNRELATED


def _moves_with_outcome(cost: Floats, outcome: Floats) -> bool:
    """Return whether cost per outcome is clearly higher or lower in the good weeks of a year."""
    logs = (
        pd.DataFrame(np.log(np.where((cost > 0) & (outcome > 0), each, np.nan)).T) for each in (cost, outcome)
    )
    cost, outcome = (
        (each - each.rolling(53, min_periods=1, center=True).mean()).stack().dropna() for each in logs
    )
    slope = (rate := cost - outcome) @ outcome / (outcome @ outcome)
    error = np.sqrt(((rate - slope * outcome) ** 2).mean() / (outcome @ outcome))
    return bool(abs(slope) > max(3 * error, 0.05))


def _explained(regressors: Floats, series: Floats, count: int) -> float:
    """Return the adjusted R squared, or one where there are too few weeks to tell."""
    free = count - len(regressors)
    left = (left_by(regressors, series) ** 2).sum() / (series**2).sum()
    return float(1 - left * count / free) if 2 * free > count else 1.0
