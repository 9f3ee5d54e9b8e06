"""Spend that excluded weeks do not have on file, and regressors for its carryover.

The files need not cover an excluded week, so a channel that shows nothing in it may have run. Taken for a
pause that left the next weeks' sales as high as ever, it would count against the channel's carryover and ROAS.
"""

import numpy as np
from numpy.typing import NDArray

from ..panel import Floats, Panel

# The prior SD of each term's coefficient, as a share of demand.
UNRECORDED_SD = 0.2
# A mix of these can pass for any channel's carryover.
_CARRYOVERS = (0.2, 0.5, 0.8)
# Terms slow the fit, so past this many gaps the smallest ones share theirs.
_MOST_GROUPS = 8


def stretches(weeks: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """The positions in each unbroken run of true values."""
    found = np.flatnonzero(weeks)
    return np.split(found, np.flatnonzero(np.diff(found) > 1) + 1) if len(found) else []


def on_file(panel: Panel) -> NDArray[np.bool_]:
    """(week,): false for an excluded week with no spend at all, which the files are taken not to cover."""
    return ~panel.excluded | panel.spend.any(axis=(1, 2))


def unrecorded_carryover(panel: Panel, exposure: Floats) -> Floats:
    """(term, geo, week), from a (channel, geo, week) exposure that starts with the panel and may run past it.

    Each term is the share of the geo's budget whose channels show nothing in a gap, carried over.
    """
    budget = np.maximum(panel.spend, 0).sum(axis=0).T[..., None]
    excluded = np.pad(panel.excluded, (0, exposure.shape[-1] - len(panel.weeks)))
    dark = (budget * (exposure == 0)).sum(axis=0) * excluded / np.maximum(budget.sum(axis=0), 1e-300)
    gaps = [weeks for weeks in stretches(excluded) if dark[:, weeks].any()]
    gaps.sort(key=lambda weeks: -dark[:, weeks].sum())
    groups = np.zeros((min(len(gaps), _MOST_GROUPS), *dark.shape))
    for rank, weeks in enumerate(gaps):
        groups[min(rank, _MOST_GROUPS - 1)][:, weeks] = dark[:, weeks]
    return np.concatenate([_carried(groups, keep) for keep in _CARRYOVERS]) if gaps else groups


def _carried(series: Floats, keep: float) -> Floats:
    weeks = np.arange(series.shape[-1])
    return series @ np.triu((1 - keep) * keep ** abs(weeks - weeks[:, None]))
