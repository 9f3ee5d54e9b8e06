"""Intervention analysis: the stretch of weeks in which a series is furthest from what the others predict.

The log of the series is a ridge regression on a smooth trend, the season and some covariates, with AR(1)
errors. Each stretch is scored by the t statistic that its indicator would have in that regression.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ..panel import Floats

WEEKS_A_YEAR = 365.25 / 7
# There are far more stretches inside a series than at its end, so one of them needs this much more z squared.
INNER_PENALTY = 25.0

_MEMORIES = (0.0, 0.3, 0.5, 0.7, 0.85)
_TREND_SCALES = (0.3, 1.5, 6.0)  # Like the next three, a prior SD in units of the weekly noise.
_SEASON_SCALE, _COVARIATE_SCALE, _FREE = 0.7, 1.0, 1e4
_WEEKS_A_BEND, _MOST_BENDS = 20, 24
_PRIOR_WEEKS = 8
_WORTH_A_LOOK = 3.0


@dataclass(frozen=True)
class Shift:
    """From week `start` to the week before `stop`, the log of the series is higher by `size` ± `error`."""

    start: int
    stop: int
    size: float
    error: float

    @property
    def weeks(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def z(self) -> float:
        return abs(self.size) / self.error


@dataclass(frozen=True, eq=False)
class Regression:
    """`logs` is (week,), with NaN where the series says nothing. `covariates` is (week, term).

    The noise is taken to be `usual_noise` until the series shows otherwise, and never under `least_noise`.
    Each stretch in `known` has a level of its own, and so says nothing about the rest.
    """

    logs: Floats
    covariates: Floats
    usual_noise: float
    least_noise: float
    known: Sequence[slice] = ()

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood, up to a constant."""
        return self._fit.log_evidence

    def strongest(self) -> Shift:
        """The stretch that the regression explains worst."""
        score, information = self._fit.stretches
        # A step is a shift of the weeks on either side of it, and the fewer are taken to be the odd ones.
        allowed = 2 * self._lengths <= len(self._weeks)
        strength = score**2 / information / self.noise**2
        strength[:, -1] += INNER_PENALTY * (strength[:, -1] > _WORTH_A_LOOK**2)
        start, stop = np.unravel_index(np.argmax(allowed * strength), score.shape)
        return self._shift(int(start), int(stop))

    def is_latest(self, shift: Shift) -> bool:
        """Whether the stretch runs to the end of the series."""
        return bool(shift.stop > self._weeks[-1])

    def shift(self, start: int, stop: int) -> Shift:
        """The shift in any weeks. Its error is infinite where the series has none of them."""
        return self._shift(*map(int, np.searchsorted(self._weeks, [start, stop])))

    def set_apart(self, weeks: slice) -> tuple[Shift, "Regression"]:
        """The shift in these weeks, against a noise that they have not inflated, and the regression on the rest."""
        rest = replace(self, known=[*self.known, weeks])
        scale = _FREE / rest._fit.factor[-1, -1]
        return Shift(weeks.start, weeks.stop, scale * rest._fit.explained[-1], scale * rest.noise), rest

    def largest_z(self, like: Shift) -> float:
        """How far the series goes in the shift's direction, in any stretch that is not much shorter."""
        score, information = self._fit.stretches
        alike = self._lengths >= min((like.stop - like.start) / 2, 4)
        return float((alike * np.sign(like.size) * score / np.sqrt(information)).max() / self.noise)

    def _shift(self, start: int, stop: int) -> Shift:
        score, information = (float(each[start, stop]) for each in self._fit.stretches)
        if information == np.inf:
            return Shift(0, 0, 0.0, np.inf)
        weeks = int(self._weeks[start]), int(self._weeks[stop - 1]) + 1
        return Shift(*weeks, score / information, self.noise / information**0.5)

    @property
    def noise(self) -> float:
        count = len(self._weeks)
        pooled = (self._fit.variance * count + _PRIOR_WEEKS * self.usual_noise**2) / (count + _PRIOR_WEEKS)
        return max(float(np.sqrt(pooled)), self.least_noise)

    @property
    def _lengths(self) -> np.ndarray:
        edges = np.arange(len(self._weeks) + 1)
        return edges - edges[:, None]

    @cached_property
    def _weeks(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.logs))

    @cached_property
    def _fit(self) -> "_Fit":
        weeks, span = self._weeks, len(self.logs)
        years = weeks / WEEKS_A_YEAR
        bends = np.arange(1, min(span // _WEEKS_A_BEND, _MOST_BENDS) + 2)
        trend = np.cos(np.pi * np.outer((weeks + 0.5) / span, bends)) / bends
        season = [wave(2 * np.pi * order * years) for order in (1, 2, 3) for wave in (np.sin, np.cos)]
        levels = [(weeks >= own.start) & (weeks < own.stop) for own in (slice(0, span), *self.known)]
        covariates = np.nan_to_num(self.covariates[weeks])
        spread = covariates.std(axis=0)
        covariates = (covariates - covariates.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)
        others = np.column_stack(
            [
                _SEASON_SCALE * np.transpose(season),
                _COVARIATE_SCALE * covariates,
                _FREE * np.transpose(levels),
            ]
        )
        values = self.logs[weeks] - np.median(self.logs[weeks])
        fits = (
            _Fit(values, np.column_stack([scale * trend, others]), memory, np.diff(weeks))
            for scale, memory in product(_TREND_SCALES, _MEMORIES)
        )
        return max(fits, key=lambda fit: fit.log_evidence)


class _Fit:
    """Generalised least squares, where each term's coefficient has the prior variance of one week's noise."""

    def __init__(self, values: Floats, terms: Floats, memory: float, gaps: np.ndarray) -> None:
        self.kept = np.concatenate([[0], memory**gaps])
        self.sd = np.sqrt((1 - self.kept**2) / (1 - memory**2))
        whitened = self._whitened(np.column_stack([values, terms]))
        self.values, self.terms = whitened[:, 0], whitened[:, 1:]
        self.factor = np.linalg.cholesky(self.terms.T @ self.terms + np.eye(terms.shape[1]))
        self.explained = np.linalg.solve(self.factor, self.terms.T @ self.values)
        self.variance = max(self.values @ self.values - self.explained @ self.explained, 1e-12) / len(values)
        volume = np.log(np.diag(self.factor)).sum() + np.log(self.sd).sum()
        self.log_evidence = float(-len(values) / 2 * np.log(self.variance) - volume)

    @cached_property
    def stretches(self) -> tuple[Floats, Floats]:
        """(start, stop) each: the score and the information of a stretch's indicator, from running sums."""
        count = len(self.values)
        basis = np.linalg.solve(self.factor, self.terms.T).T
        before = self._whitened(np.triu(np.ones((count, count + 1)), 1))
        along = basis.T @ before
        score = (self.values - basis @ self.explained) @ before
        gram = before.T @ before - along.T @ along
        information = np.add.outer(np.diag(gram), np.diag(gram)) - 2 * gram
        # A stretch that the regression can express by itself, such as all weeks, has nothing to test.
        testable = np.triu(information > 1e-3, 1)
        return np.where(testable, score - score[:, None], 0), np.where(testable, information, np.inf)

    def _whitened(self, columns: Floats) -> Floats:
        return (columns - self.kept[:, None] * np.roll(columns, 1, axis=0)) / self.sd[:, None]
