"""Which channels to test, how far to swing each and for how long: whatever is worth most, net of its cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from ...panel import Floats
from ..cooldown import PLATEAU
from ..learning import Results, Stakes
from .weeks import Mask

# A smaller swing is lost in the ordinary errors of delivery.
_LEAST_SWING = 0.2
_SWING_STEP = 0.1
_CURVE_POINTS = 5
_SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The model's answer, had the tested geos spent some multiple of their usual for the test's weeks.

    usual: (week, channel), the whole market's spend.
    share: (channel,), the tested geos' part of it.
    series: (term, draw, channel), their outcome as a Chebyshev series in the root of the multiple.
    seen: (draw, channel), the share of an effect that falls inside the read.
    """

    usual: Floats
    cooldown: int
    share: Floats
    widest: float
    series: Floats
    seen: Floats

    @classmethod
    def of(
        cls, stakes: Stakes, start: date, usual: Floats, share: Floats, widest: float, tested: Mask
    ) -> Self:
        """`usual` is (week, geo, channel). The cooldown is the shortest that holds most of each `tested` effect."""
        fit, points, weeks = stakes.fit, chebpts2(_CURVE_POINTS), len(usual)
        roots = np.interp(points, [-1, 1], np.sqrt([1 - widest, 1 + widest]))
        outcomes = share * stakes.outcomes(start, usual, roots**2)
        series = np.tensordot(np.linalg.inv(chebvander(points, _CURVE_POINTS - 1)), outcomes, 1)
        arrived = fit.lag_weights.cumsum(axis=-1)
        lags = arrived.shape[-1]
        seen = [arrived[..., np.minimum(np.arange(weeks) + k, lags - 1)].mean(axis=-1) for k in range(lags)]
        cooldown = int(np.argmax([(each.mean(axis=0)[tested] >= PLATEAU).all() for each in seen]))
        return cls(usual.sum(axis=1), cooldown, share, widest, series, seen[cooldown])

    @property
    def weeks(self) -> int:
        return len(self.usual)

    def lift(self, low: Floats, high: Floats) -> Floats:
        """(draw, channel): the outcome between the arms, were each run in all the tested geos."""
        return self.seen * (self._outcome(high) - self._outcome(low))

    def lost_outcome(self, low: Floats, high: Floats) -> Floats:
        """(channel,): what diminishing returns take, when the arms are mixed so as to spend the usual total."""
        in_high = np.divide(1 - low, high - low, out=np.zeros(len(low)), where=high > low)
        mixed = in_high * self._outcome(high) + (1 - in_high) * self._outcome(low)
        return (self._outcome(np.ones(len(low))) - mixed).mean(axis=0)

    def _outcome(self, multiples: Floats) -> Floats:
        along = np.interp(np.sqrt(multiples), np.sqrt([1 - self.widest, 1 + self.widest]), [-1, 1])
        return np.einsum("tdc,ct->dc", self.series, chebvander(along, _CURVE_POINTS - 1))


@dataclass(frozen=True, eq=False)
class Search:
    """Finds the best swings for one length of test. A level is a position in `swings`, and level 0 is no test.

    se: the (channel,) error of a lift, given the number of channels that are tested.
    eligible, required: the channels that may be tested, and those that must be as far as `capacity` allows.
    """

    stakes: Stakes
    rehearsal: Rehearsal
    se: Callable[[int], Floats]
    eligible: Mask
    required: Mask
    capacity: int

    @cached_property
    def swings(self) -> Floats:
        widest = self.rehearsal.widest
        return np.array([0, *np.arange(_LEAST_SWING, widest - 0.01, _SWING_STEP), widest]).round(2)

    def best(self) -> tuple[Floats, tuple[float, float]]:
        """Return the (channel,) swings and their score. Answers complement each other, so it starts from all."""
        levels = self.eligible * (len(self.swings) // 2)
        while np.count_nonzero(levels) > self.capacity:
            fewer = (_with(levels, channel, 0) for channel in np.flatnonzero(levels).tolist())
            levels = max(fewer, key=self._score)
        score = self._score(levels)
        for _ in range(_SWEEPS):
            before = score
            for channel in np.flatnonzero(self.eligible).tolist():
                for tried in self._neighbours(levels, channel):
                    if (found := self._score(tried)) > score:
                        levels, score = tried, found
            if score == before:
                break
        return self.swings[levels], score

    def _neighbours(self, levels: np.ndarray, channel: int) -> Iterator[np.ndarray]:
        own, top = int(levels[channel]), len(self.swings) - 1
        if own:
            wanted = {max(own - 1, 1), min(own + 1, top), own if self.required[channel] else 0}
        else:
            wanted = {1, max(top // 2, 1), top} if np.count_nonzero(levels) < self.capacity else set()
        return (_with(levels, channel, level) for level in sorted(wanted - {own}))

    def _score(self, levels: np.ndarray) -> tuple[float, float]:
        """Keeping within `max_cost` comes first, and then the net value."""
        channels, (lifts, costs) = np.arange(len(levels)), self._by_level
        signal = lifts[levels, :, channels].T / self.se(int(np.count_nonzero(levels)) or 1)
        cost = float(costs[levels, channels].sum())
        gain = self.stakes.gain(self.stakes.choices.gain_from(Results(signal)))
        return -max(cost - self.stakes.max_cost, 0.0), gain - cost

    @cached_property
    def _by_level(self) -> tuple[Floats, Floats]:
        arms = [(1 - swing * self.eligible, 1 + swing * self.eligible) for swing in self.swings]
        costs = [list(map(self.stakes.cost, self.rehearsal.lost_outcome(*each))) for each in arms]
        return np.array([self.rehearsal.lift(*each) for each in arms]), np.array(costs)


def _with(levels: np.ndarray, channel: int, level: int) -> np.ndarray:
    return np.where(np.arange(len(levels)) == channel, level, levels)
