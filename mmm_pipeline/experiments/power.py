"""Which geos to treat, and how sure a test's result would be."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ..panel import Floats
from .noise import Z90
from .placebo import placebos_in_time

POWER = 0.8
LEAST_WEEKS = 26

_CANDIDATES = 300
_WINDOWS = 12
_LATEST_WINDOWS = 2
_HISTORY_WEEKS = 52
_SMOOTHING_WEEKS = 4
_ASSUMED_PERSISTENCE = 0.5


@dataclass(frozen=True)
class Precision:
    """`se` is how far a readout would really err, and `stated_se` the error that it would report."""

    se: float
    stated_se: float

    def times(self, factor: float) -> "Precision":
        return Precision(self.se * factor, self.stated_se * factor)

    def power(self, lift: Floats | float) -> float:
        """The chance that the 90% interval lies above zero, averaged over the lifts."""
        return float(np.mean(ndtr((lift - Z90 * self.stated_se) / self.se)))

    @property
    def detectable(self) -> float:
        return Z90 * self.stated_se + float(ndtri(POWER)) * self.se


def assumed_precision(weekly_outcome: float, noise: float, weeks: int) -> Precision:
    """Without sales by geo: a weekly gap of `noise` between the arms, half of which lasts another week."""
    persistence = (1 + _ASSUMED_PERSISTENCE) / (1 - _ASSUMED_PERSISTENCE)
    se = noise * weekly_outcome * float(np.sqrt(persistence * weeks * (1 + weeks / _HISTORY_WEEKS)))
    return Precision(se, se)


@dataclass(frozen=True, eq=False)
class GeoSplit:
    """Treated geos with about `wanted_share` of the (period, geo) sales, that the other geos track well.

    They are chosen on the earlier half of the history and graded on the later half. The best of many splits
    always looks better than it is on the weeks that chose it.
    """

    geos: tuple[str, ...]
    sales: Floats
    periods_a_week: int
    wanted_share: float

    @cached_property
    def treated(self) -> np.ndarray:
        """(geo,) mask."""
        sizes = np.maximum(self.sales.mean(axis=0), 0)
        order = np.random.default_rng(0).random((_CANDIDATES, len(sizes))).argsort(axis=1)
        reached = (sizes / sizes.sum())[order].cumsum(axis=1)[:, :-1]
        misses = np.abs(np.log((reached + 1e-9) / self.wanted_share))
        masks = order.argsort(axis=1) <= misses.argmin(axis=1)[:, None]
        masks = masks[misses.min(axis=1) <= max(misses.min() + 0.05, 0.2)]
        # Errors that last are the ones that add up in a test.
        earlier, span = self.sales[: len(self.sales) // 2], _SMOOTHING_WEEKS * self.periods_a_week
        smooth = np.lib.stride_tricks.sliding_window_view(earlier, span, axis=0).mean(axis=-1)
        smooth = smooth - smooth.mean(axis=0)
        treated, control = smooth @ masks.T, smooth @ ~masks.T
        slope = (treated * control).sum(axis=0) / np.maximum((control**2).sum(axis=0), 1e-300)
        return masks[np.argmin((treated - slope * control).std(axis=0) / (masks @ sizes + 1e-300))]

    @property
    def treated_geos(self) -> tuple[str, ...]:
        return tuple(name for name, chosen in zip(self.geos, self.treated, strict=True) if chosen)

    @property
    def share(self) -> float:
        return float(self.sales[:, self.treated].sum() / self.sales.sum())

    def precision(self, weeks: int) -> Precision:
        """From placebo readouts of that many weeks or, in a short history, of fewer and scaled up."""
        week = self.periods_a_week
        first = len(self.sales) // 2
        length = min(weeks, (len(self.sales) - first) // week * 2 // 3) * week
        last = len(self.sales) - length
        starts = range(last, first - 1, -max((last - first) // _WINDOWS, 1))
        treated, controls = self.sales[:, self.treated].sum(axis=1), self.sales[:, ~self.treated]
        placebos = placebos_in_time(treated, controls, starts, length, week, "tbr", _HISTORY_WEEKS * week)
        # The latest windows have nearly the history that the real readout will state its error from.
        errors = (placebos.estimate, placebos.se[:_LATEST_WINDOWS])
        floor = 1e-6 * abs(treated.mean()) * length
        se, stated = (max(float(np.sqrt(np.mean(each**2))), floor) for each in errors)
        # Few of the windows are independent, so the readout's own error counts as two more.
        independent = (len(self.sales) - first) / length
        se = float(np.sqrt((independent * se**2 + 2 * stated**2) / (independent + 2)))
        return Precision(se, stated).times(weeks * week / length)
