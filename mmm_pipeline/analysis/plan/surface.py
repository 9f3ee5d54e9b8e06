"""The posterior outcome as a function of each cell's spend."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from ...model import Fit
from ...panel import Floats

_CELL_DRAWS = 20_000
_FEWEST_DRAWS = 400


def planning_draws(fit: Fit) -> Fit:
    """The draws that a plan rests on: all of them, unless there are many geos and channels."""
    return fit.thin(max(_CELL_DRAWS // fit.panel.spend[0].size, _FEWEST_DRAWS))


def outcomes(fit: Fit, timing: Floats, spend: Floats) -> Floats:
    """(point, draw, cell): the model's own answer for (point, cell) spend, spread as `timing` spreads it."""
    spend = spend.reshape(len(spend), -1, timing.shape[-1])
    if spend.shape[1] == 1:
        return fit.future_curves(timing, spend).sum(axis=2)
    split = timing.sum(axis=0)
    totals = np.divide(spend, split, out=np.zeros(spend.shape), where=split > 0)
    return fit.future_curves(timing, totals).reshape(len(spend), fit.draws, -1)


@dataclass(frozen=True, eq=False)
class Surface:
    """Every draw's curve for every cell between two spends, as a Chebyshev series.

    The series is in the root of spend, which straightens a curve's steep foot.
    """

    low: Floats
    high: Floats
    coefficients: Floats  # (draw, cell, term)
    effective_draws: Floats  # (cell,)

    @classmethod
    def of(cls, fit: Fit, timing: Floats, low: Floats, high: Floats) -> Self:
        widest = np.max(1 - np.sqrt(low[high > 0] / high[high > 0]), initial=0)
        points = chebpts2(max(int(3 + 22 * widest), 5))
        roots = np.sqrt(low) + np.outer((points + 1) / 2, np.sqrt(high) - np.sqrt(low))
        values = outcomes(fit, timing, roots**2)
        coefficients = np.tensordot(values, np.linalg.inv(chebvander(points, len(points) - 1)), (0, 1))
        ess = np.nan_to_num(np.resize(fit.diagnostics.ess, len(low)), nan=fit.draws)
        return cls(low, high, coefficients, np.clip(ess, 1, fit.draws))

    @property
    def draws(self) -> int:
        return len(self.coefficients)

    def by_cell(self, spend: Floats) -> Floats:
        """(draw, cell)."""
        return np.einsum("dct,ct->dc", self.coefficients, self._terms(spend))

    def total(self, spend: Floats) -> Floats:
        """(draw,)."""
        return self.coefficients.reshape(self.draws, -1) @ self._terms(spend).ravel()

    def average(self, weights: Floats) -> Floats:
        """(cell, term): the series of a weighted mean of the draws."""
        return np.tensordot(weights, self.coefficients, 1)

    def curve(self, series: Floats, spend: Floats) -> Floats:
        """(..., point, cell): some (..., cell, term) series at (point, cell) spend."""
        return np.einsum("...ct,pct->...pc", series, self._terms(spend))

    def _terms(self, spend: Floats) -> Floats:
        start, width = np.sqrt(self.low), np.sqrt(self.high) - np.sqrt(self.low)
        along = (np.sqrt(np.maximum(spend, 0)) - start) / np.where(width > 0, width, np.inf)
        return chebvander(2 * along - 1, self.coefficients.shape[-1] - 1)
