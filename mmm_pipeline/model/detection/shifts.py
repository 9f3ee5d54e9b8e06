"""Where the history suggests that a channel's effect changed: Hansen's test of a regression's stability."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from ..design import MIN_WEEKS, Design
from .regression import innovations, left_by, memory_of, responses, trend

# With seven steady channels, one passes this in about one business of forty.
CLEAR = 3.7
# The share of a channel's evidence that must lie on each side of a change.
_MARGIN = 0.1


@dataclass(frozen=True)
class Shift:
    channel: str
    day: date
    score: float  # in SDs, and positive where the effect rose


def shifts_of(design: Design) -> list[Shift]:
    """Return each channel's likeliest change, where it is clear. By geo, only differences between geos count."""
    panel, seen, data = design.panel, ~design.unseen, design.outcome
    media = responses(design.media)
    series = np.concatenate([data.share[None], media, design.drivers.values])
    if panel.is_national:
        series = np.concatenate([series, trend(*seen.shape)])
    else:
        weight = seen / data.own_scale**2
        shared = (weight * series).sum(axis=1, keepdims=True) / (weight.sum(axis=0) + 1e-12)
        series = (series - shared) / data.own_scale
    if seen.any(axis=0).sum() < max(3 * MIN_WEEKS, 2 * len(series) / len(seen)):
        return []
    outcome, *_ = fresh = innovations(series, seen, memory_of(series[1:], series[0], seen))
    miss, found = left_by(fresh[1:], outcome), []
    for i, name in enumerate(panel.channels, 1):
        own = left_by(np.delete(fresh, [0, i], axis=0), fresh[i])
        scores, evidence = (own * miss).sum(axis=0), (own**2).sum(axis=0)
        before = np.cumsum(evidence) / (evidence.sum() + 1e-12)
        inside = np.flatnonzero((before > _MARGIN) & (before < 1 - _MARGIN))
        if name in design.media.unmeasured or not len(inside):
            continue
        spread = np.sqrt((scores**2).sum() * before[inside] * (1 - before[inside])) + 1e-12
        rise = -np.cumsum(scores)[inside] / spread
        if abs(score := rise[best := np.abs(rise).argmax()]) > CLEAR:
            found.append(Shift(name, panel.weeks[inside[best] + 1].date(), float(score)))
    return found
