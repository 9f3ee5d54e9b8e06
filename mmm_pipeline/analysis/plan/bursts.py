"""A start for the search where curves are S-shaped: the same money, gathered into bursts.

A steady spend on the foot of such a curve is a local optimum, or nearly, so no small step leaves it.
"""

import numpy as np

from ...panel import Floats
from .goal import Goal

_CYCLES = (2, 3, 4, 6, 9, 13, 26, 52)
_HEIGHTS = (1.0, 0.7)
_CONVEX = 0.02  # the rise in slope, against the steepest, from which a curve counts as S-shaped


def in_bursts(goal: Goal, cells: Floats, nodes: Floats) -> Floats | None:
    """Return the cells with each lane in its best rhythm, or None if none gains. Limits on sums may be broken."""
    surface, layout, region = goal.surface, goal.limits.layout, goal.limits.region
    series = surface.coefficients.mean(axis=0)
    rises = np.diff(surface.curves(series, nodes[:, : len(series)]), axis=0)
    if not (np.diff(rises, axis=0) > _CONVEX * rises.max(axis=0)).any():
        return None
    periods = layout.shape[0]
    money, room = ((each - region.low).reshape(periods, -1) for each in (cells, region.high))
    rhythms = [money] + [
        _gathered(money, height * room, cycle)
        for cycle in _CYCLES
        if cycle < 2 * periods
        for height in _HEIGHTS
    ]
    places = np.array(
        [surface.projection.outcome(layout.calendar(region.low + each.ravel())).by_place for each in rhythms]
    )
    outcomes = (places if layout.by_geo else places.sum(axis=2)).mean(axis=1).reshape(len(rhythms), -1)
    best = outcomes.argmax(axis=0)
    return (
        region.low + np.take_along_axis(np.array(rhythms), best[None, None], 0).ravel()
        if best.any()
        else None
    )


def _gathered(money: Floats, room: Floats, cycle: int) -> Floats:
    """(period, lane): each cycle's money, filling one period after another outwards from its centre of mass."""
    gathered = money.copy()
    for start in range(0, len(money), cycle):
        own = np.arange(start, min(start + cycle, len(money)))
        weights = money[own] + 1e-300
        order = own[
            np.argsort(abs(own[:, None] - own @ weights / weights.sum(axis=0)), axis=0, kind="stable")
        ]
        space = np.take_along_axis(np.maximum(room, money), order, 0)
        np.put_along_axis(
            gathered, order, np.clip(money[own].sum(axis=0) - space.cumsum(axis=0) + space, 0, space), 0
        )
    return gathered
