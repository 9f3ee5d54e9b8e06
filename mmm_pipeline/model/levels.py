"""Today's level of a series that is noisy from week to week, and that may have jumped."""

import numpy as np

from ..panel import Floats

_FEWEST_WEEKS = 3
# Neighbouring weeks are alike, and the best of many dates is taken, so a jump must stand far out.
_JUMP_ERRORS = 5.0


def latest_ratio(top: Floats, bottom: Floats, weeks: int) -> float:
    """The ratio of two weekly series over the last `weeks`, or since a clear jump within them.

    It is NaN where `bottom` is zero in all those weeks.
    """
    top, bottom = top[::-1][: 2 * weeks], bottom[::-1][: 2 * weeks]
    if not bottom[:weeks].any():
        return np.nan
    since = _weeks_since_jump(top, bottom, weeks) or weeks
    return float(top[:since].sum() / bottom[:since].sum())


def _weeks_since_jump(top: Floats, bottom: Floats, most: int) -> int | None:
    """The split of the series, latest week first, that a ratio on each side explains best, if it is clear."""
    splits = np.arange(_FEWEST_WEEKS, min(most, len(top) - _FEWEST_WEEKS) + 1)
    later = np.arange(len(top)) < splits[:, None]
    sides = np.array([later, ~later])[:, (later @ bottom > 0) & (~later @ bottom > 0)]
    if not sides.size:
        return None
    ratios, size = (sides @ top) / (sides @ bottom), bottom + bottom.mean()
    misses = (top - (ratios[..., None] * sides).sum(axis=0) * bottom) ** 2 / size
    best = misses.sum(axis=1).argmin()
    variance = misses[best].sum() / (len(top) - 2)
    error = np.sqrt(variance * ((sides[:, best] @ size) / (sides[:, best] @ bottom) ** 2).sum())
    return int(sides[0, best].sum()) if np.ptp(ratios[:, best]) > _JUMP_ERRORS * error else None
