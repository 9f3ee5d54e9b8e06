"""The posterior outcome as a sum of curves, each of which depends on one number."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from ...panel import Floats
from .layout import Layout
from .program import sums_of
from .projection import Projection
from .region import Region

_SEARCH_DRAWS = 400
_FAINT = 2e-3  # Carryover under this share of a cell's money is left to the correction of slopes.
_STEP = 1e-3  # of a curve's range


@dataclass(frozen=True, eq=False)
class Surface:
    """Every draw's curve for every term, as a Chebyshev series in the root, which straightens a steep foot.

    With one period, a term is a cell, and the curves add up to the outcome exactly. With several, carryover ties
    them together. A term is then a lane in one period, and its number is the money that acts in that period under
    the mean carryover. Draws differ in their carryover, so the curves only guide the search, and `total` and
    `slopes` come from the model itself.

    forms: (lane, term, period), the share of each period's money that acts in each term.
    low, high: (term, lane).
    """

    projection: Projection
    layout: Layout
    forms: Floats
    low: Floats
    high: Floats
    coefficients: Floats  # (draw, term, lane, degree)

    @classmethod
    def of(cls, projection: Projection, layout: Layout, region: Region) -> Self:
        forms, term_of_week = _forms(projection, layout)
        separable = forms.shape[2] == 1
        if not separable:
            projection = projection.under(projection.fit.thin(_SEARCH_DRAWS))
        low, high = sums_of(forms, region.low), sums_of(forms, region.high)
        widest = np.max(1 - np.sqrt(low[high > 0] / high[high > 0]), initial=0)
        points = chebpts2(max(int(3 + (22 if separable else 9) * widest), 5))
        roots = np.sqrt(low) + np.multiply.outer((points + 1) / 2, np.sqrt(high) - np.sqrt(low))
        steps = np.maximum(roots**2 - low, 0) / np.where(high > low, high - low, np.inf)
        steps = steps.reshape(len(points), len(low), *layout.shape[1:])
        base, starts = layout.calendar(region.low), np.flatnonzero(np.diff(term_of_week, prepend=-1))
        direction = layout.calendar(region.high) - base
        if separable:
            values = projection.along(base, direction, steps, by_geo=layout.by_geo)
        else:
            values = projection.along(base, direction, steps[:, term_of_week], starts, by_geo=layout.by_geo)
        values = values.reshape(len(points), -1, *low.shape)
        coefficients = np.tensordot(values, np.linalg.inv(chebvander(points, len(points) - 1)), (0, 1))
        return cls(projection, layout, forms, low, high, coefficients)

    @property
    def draws(self) -> int:
        return len(self.coefficients)

    @property
    def is_exact(self) -> bool:
        return self.forms.shape[2] == 1

    def total(self, cells: Floats) -> Floats:
        """(draw,)."""
        if not self.is_exact:
            return self.projection.outcome(self.layout.calendar(cells)).total
        return self.coefficients.reshape(self.draws, -1) @ self._powers(sums_of(self.forms, cells)).ravel()

    def slopes(self, cells: Floats) -> Floats:
        """(draw, cell): the return on one more unit of money."""
        if not self.is_exact:
            return self.layout.weights(self.projection.slopes(self.layout.calendar(cells)))
        return self.curve_slopes(self.coefficients, cells)

    def average(self, weights: Floats) -> Floats:
        """(term, lane, degree): the series of a weighted mean of the draws."""
        return np.tensordot(weights, self.coefficients, 1)

    def curves(self, series: Floats, sums: Floats) -> Floats:
        """(point, term, lane): a series at some (point, term, lane) sums."""
        return np.vecdot(series, self._powers(sums))

    def curve_slopes(self, series: Floats, cells: Floats) -> Floats:
        """(..., cell): the slopes by the curves of some (..., term, lane, degree) series."""
        sums, step = sums_of(self.forms, cells), _STEP * (self.high - self.low)
        below, above = np.maximum(sums - step, self.low), np.minimum(sums + step, self.high)
        rises = (self._powers(above) - self._powers(below)) / np.where(above > below, above - below, np.inf)[
            ..., None
        ]
        slopes = np.einsum("...tl,ltp->...pl", np.vecdot(series, rises), self.forms)
        return slopes.reshape(*slopes.shape[:-2], -1)

    def _powers(self, sums: Floats) -> Floats:
        start, width = np.sqrt(self.low), np.sqrt(self.high) - np.sqrt(self.low)
        along = (np.sqrt(np.maximum(sums, 0)) - start) / np.where(width > 0, width, np.inf)
        return chebvander(2 * along - 1, self.coefficients.shape[-1] - 1)


def _forms(projection: Projection, layout: Layout) -> tuple[Floats, np.ndarray]:
    """The forms, and the term of each coming week. After the plan, terms grow as the carryover fades."""
    periods, places, channels = layout.shape
    left, weeks = projection.outlook.dates.left, len(projection.outlook.spend)
    if periods == 1:
        return np.ones((places * channels, 1, 1)), np.zeros(weeks, np.intp)
    after = periods + np.log2(1 + np.arange(weeks - left.stop)).astype(np.intp)
    term_of_week = np.concatenate([np.zeros(left.start, np.intp), layout.periods, after])
    lag_weights = projection.fit.lag_weights.mean(axis=0)
    lag = np.arange(weeks)[:, None] - np.arange(left.start, left.stop)
    carried = lag_weights[:, lag.clip(0, lag_weights.shape[1] - 1)] * (
        (lag >= 0) & (lag < lag_weights.shape[1])
    )
    by_term = np.add.reduceat(carried, np.flatnonzero(np.diff(term_of_week, prepend=-1)), axis=1)
    # Money is counted at today's prices, so that a dear week's buys less.
    acting = by_term.transpose(1, 2, 0)[:, :, None] / projection.outlook.prices[left]
    forms = layout.weights(acting).reshape(-1, periods, places * channels).transpose(2, 0, 1)
    return np.where(forms > _FAINT, forms, 0), term_of_week
