"""Weeks whose outcome lies far out, for a reason that is not on file. One of them should not move ROAS."""

from datetime import date

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..design import MIN_WEEKS, Design
from .regression import responses, trend

_SDS = 5.0
_LEAST_SIZE = 0.15
# A week that is this many times too large is a slip for the gate to hold, and no event for a forecast to repeat.
_LARGEST = 6.0
# Many odd weeks are the business's own noise.
_MOST_SHARE = 0.06
# Added before the log, as a share of the mean, so that a small count of zero is not far out.
_CUSHION = 0.25


def odd_weeks_of(design: Design) -> tuple[date, ...]:
    """Return the weeks that stand out both from a robust regression and from the weeks around them."""
    panel, seen = design.panel, ~design.panel.excluded & ~design.tested.any(axis=0)
    parts = [design.drivers.values, responses(design.media), trend(*design.tested.shape)]
    terms = np.average(np.concatenate(parts), axis=1, weights=design.media.size)[:, seen].T
    if seen.sum() < 2 * MIN_WEEKS or seen.sum() < 2 * terms.shape[1]:
        return ()
    total = panel.outcome[seen].sum(axis=1)
    logs = np.log(np.maximum(total / np.median(np.abs(total) + 1e-3 * total.mean()), 0) + _CUSHION)
    terms, weight = np.column_stack([np.ones(len(logs)), terms]), np.ones(len(logs))
    for _ in range(10):  # Huber's weights
        left = logs - terms @ np.linalg.solve(
            (terms.T * weight) @ terms + 1e-6 * np.eye(terms.shape[1]), terms.T @ (weight * logs)
        )
        sd = 1.48 * np.median(np.abs(left)) * np.sqrt(len(logs) / (len(logs) - terms.shape[1])) + 1e-9
        weight = np.minimum(1.5 * sd / (np.abs(left) + 1e-12), 1)
    around = np.median(sliding_window_view(np.pad(left, 2, mode="reflect"), 5), axis=1)
    size = np.minimum(np.abs(left), np.abs(left - around))
    worst = np.argsort(-size)[: int(_MOST_SHARE * len(size))]
    odd = np.sort(worst[(size[worst] > max(_SDS * sd, _LEAST_SIZE)) & (left[worst] < np.log(_LARGEST))])
    return tuple(panel.weeks[seen][odd].date)
