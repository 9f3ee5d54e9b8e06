"""What each geo would sell with no test, against the other geos, and how far such a forecast errs.

A test of many channels has few geos to spare for covariates. So the forecast is learnt from the history alone,
by one regression for all geos that is tried from every earlier week.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...panel import Floats
from ..arms import filled_in
from .weeks import GeoWeeks

_YEAR = 52
_RECENT_WEEKS = (1, 4, 13)
_COEFFICIENT_SD = 0.5
# A geo's variance is shrunk toward that of geos of its size, which counts as this many windows of its own.
_POOLED_WINDOWS = 8
# Effects differ between geos, so no geo may stand for many others, however quiet it is.
_LARGEST_WEIGHT = 4.0
_LEAST_VARIANCE = 1e-14
_CLOSED = 0.05
_COMPONENTS = 2


@dataclass(frozen=True, eq=False)
class Forecast:
    """Of each geo's departure, averaged over a read. `errors` is (window, geo), the latest window first."""

    departure: Floats
    variance: Floats
    errors: Floats

    @property
    def weight(self) -> Floats:
        return 1 / self.variance


@dataclass(frozen=True, eq=False)
class Baseline:
    """A geo sells its `size`, times the week's `level` in all geos, times one plus its own departure."""

    weeks: GeoWeeks

    @cached_property
    def size(self) -> Floats:
        """(geo,): mean weekly sales."""
        return self.weeks.sales[: self.weeks.history].mean(axis=0)

    @cached_property
    def level(self) -> Floats:
        """(week,), the read's included."""
        return self.weeks.sales.sum(axis=1) / self.size.sum()

    @cached_property
    def departures(self) -> Floats:
        """(week, geo), in the history: without the effects of earlier designs."""
        left, root = self._raw - self._centre(self._raw), np.sqrt(self._weekly_weight)
        for design in self.weeks.earlier:
            during = self.weeks.share_between(design.start, design.read_until)[: len(left)] > 0
            arms = np.column_stack([root, root[:, None] * self.weeks.multiples_of(design)])
            left[during] -= (arms @ np.linalg.lstsq(arms, (root * left[during]).T)[0]).T / root
        return left

    @cached_property
    def patterns(self) -> Floats:
        """(geo, pattern): the geos' growth, and the main ways in which they have moved apart."""
        departures, root = self.departures - self.departures.mean(axis=0), np.sqrt(self.size)
        loadings = np.linalg.svd(departures * root, full_matrices=False)[2][:_COMPONENTS]
        growth = np.linspace(-1, 1, len(departures)) @ departures
        return np.column_stack([growth, *(loadings / (root / root.mean()))])

    def forecast(self, read_weeks: int) -> Forecast:
        """A short history is tried on shorter windows, whose mean errs at least as much as a longer one's."""
        count = self.weeks.history
        length = max(min(read_weeks, count // 3), 1)
        origins = range(count - length, max(count // 3, 2) - 1, -1)
        features = np.array([self._features(at, length, self.level[at : at + length]) for at in origins])
        actual = np.array([self.departures[at : at + length].mean(axis=0) for at in origins])
        surprise = actual - np.array([self._mean_before(at, _YEAR) for at in origins])

        root = np.sqrt(self._weekly_weight)
        x, y = (features * root[:, None]).reshape(-1, features.shape[-1]), (surprise * root).ravel()
        # Windows overlap, so it takes `length` of them to count as one.
        ridge = length * max(y.var(), _LEAST_VARIANCE) / _COEFFICIENT_SD**2
        slopes = np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1]), x.T @ y)
        errors = surprise - features @ slopes
        by_whole_weeks = self.level * 7 / np.diff(self.weeks.edges)
        coming = self._features(count, read_weeks, by_whole_weeks[count:][self.weeks.seen[count:]])
        variance = _pooled((errors**2).mean(axis=0), self.size, 1 + (len(origins) - 1) / length)
        return Forecast(self._mean_before(count, _YEAR) + coming @ slopes, variance, errors[::length])

    def _features(self, origin: int, length: int, coming_level: Floats) -> Floats:
        """(geo, feature): recent weeks, the geo's own part in the market's swings, and the year before."""
        usual = self._mean_before(origin, _YEAR)
        columns = [self._mean_before(origin, weeks) - usual for weeks in _RECENT_WEEKS]
        past = slice(max(origin - _YEAR, 0), origin)
        swing = self.level[past] - self.level[past].mean()
        shift = coming_level.mean() - self.level[past].mean() if len(coming_level) else 0.0
        # The second term keeps a quiet history from being stretched over a large swing.
        columns.append(shift * swing @ self.departures[past] / (swing @ swing + shift**2 + 1e-12))
        if (then := origin - _YEAR) >= _RECENT_WEEKS[1]:
            same_weeks = self.departures[then : then + length].mean(axis=0)
            columns += [same_weeks - usual, self._mean_before(then, _RECENT_WEEKS[-1]) - usual]
        else:
            columns += [0 * usual] * 2
        return np.column_stack(columns)

    def _mean_before(self, origin: int, weeks: int) -> Floats:
        return self.departures[max(origin - weeks, 0) : origin].mean(axis=0)

    @cached_property
    def _raw(self) -> Floats:
        level = self.level[: self.weeks.history]
        expected = np.outer(np.where(level > _CLOSED, level, np.nan), self.size)
        return filled_in(self.weeks.sales[: self.weeks.history] / expected - 1)

    @cached_property
    def _weekly_weight(self) -> Floats:
        own = self._raw - np.median(self._raw, axis=1, keepdims=True)
        return 1 / _pooled(own.var(axis=0), self.size, len(own) / 3)

    def _centre(self, values: Floats) -> Floats:
        return np.average(values, axis=1, weights=self._weekly_weight, keepdims=True)


def _pooled(variance: Floats, size: Floats, windows: float) -> Floats:
    """(geo,): variances from so many independent windows, shrunk toward a power of the geo's size."""
    variance = np.maximum(variance, max(1e-3 * float(np.median(variance)), _LEAST_VARIANCE))
    line = np.column_stack([np.ones(len(size)), np.log(size) - np.log(size).mean()])
    by_size = np.exp(line @ np.linalg.lstsq(line, np.log(variance))[0])
    by_size *= (variance / by_size).mean()
    shrunk = (windows * variance + _POOLED_WINDOWS * by_size) / (windows + _POOLED_WINDOWS)
    return np.maximum(shrunk, 1 / (_LARGEST_WEIGHT * (1 / shrunk).mean()))
