"""A fit's own answer to any calendar of spend."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ...config.plan import PlanSettings
from ...model import Fit
from ...model.batches import in_batches, unfolded
from ...model.cells import Cells
from ...model.future import cells_of
from ...panel import Floats, Panel
from .demand import Demand
from .outlook import Outlook, outlook_key

_CELL_DRAWS = 20_000
_FEWEST_DRAWS = 400
_FORECAST_DRAWS = 1000
_KEPT_NUMBERS = 6_000_000  # Larger arrays are worked out again each time, a batch at a time.
_STOCK_STEP = 1e-3  # of a usual active week


def planning_draws(fit: Fit) -> Fit:
    """The draws that a plan rests on: all of them, unless there are many geos and channels."""
    return fit.thin(max(_CELL_DRAWS // fit.panel.spend[0].size, _FEWEST_DRAWS))


def actual_outcome(fit: Fit, weeks: pd.DatetimeIndex) -> Floats:
    """The outcome in those of the weeks that are in the data. An excluded week counts as the model fills it in."""
    own = fit.panel.weeks.isin(weeks)
    actual = fit.panel.outcome[own].sum(axis=1)
    if np.isnan(actual).any():
        actual = np.where(np.isnan(actual), fit.decomposition().groupby("week")["value"].sum()[own], actual)
    return np.asarray(actual)


class Outcome(NamedTuple):
    """What media bring under one calendar, by (draw, geo, channel) and by (draw, week) from the data's end."""

    by_place: Floats
    weekly: Floats

    @property
    def total(self) -> Floats:
        return self.weekly.sum(axis=1)


class _Batch(NamedTuple):
    """Some draws, with the (draw, channel, geo, week) effect and the stock that the weeks around the plan leave."""

    fit: Fit
    effect: Floats
    around: Floats

    def carried(self, lagged: Floats) -> Floats:
        """(draw, channel, geo, week): the stock from a (channel, lag, geo, week) exposure."""
        stock = self.fit.lag_weights.transpose(1, 0, 2) @ lagged.reshape(*lagged.shape[:2], -1)
        return stock.transpose(1, 0, 2).reshape(self.effect.shape)

    def outcome(self, stock: Floats) -> Floats:
        return self.effect * self.fit.saturate(stock)


@dataclass(frozen=True, eq=False)
class Projection:
    """The outcome from media in the coming weeks, until the plan's carryover has run out.

    Past spend carries in, and spend goes on as usual after the plan. Were nothing spent then, the plan's
    carryover would fall on the steep foot of the curve and be overvalued. So only the difference between
    two calendars is the effect of a plan. A calendar, or `path`, is (week, geo, channel) spend in the planned weeks.
    """

    fit: Fit
    outlook: Outlook
    _batches: dict[int, _Batch] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, fit: Fit, settings: PlanSettings, *made: Self) -> Self:
        """One that was `made` for the same fit is used again if it suits the settings."""
        key = outlook_key(settings)
        return next((each for each in made if each.outlook.key == key), None) or cls(
            planning_draws(fit), Outlook.of(fit.panel, settings, fit.design.media.max_lag)
        )

    def under(self, fit: Fit) -> Self:
        """The same outlook, as another fit of the same panel sees it."""
        return self if fit is self.fit else type(self)(planning_draws(fit), self.outlook)

    def outcome(self, path: Floats) -> Outcome:
        """Money beyond the demand for a driven channel buys nothing."""
        if np.array_equal(path, self.outlook.current):
            return self._current
        return self.unbounded(self.demand.served(path)) if path.any() else self._unspent

    def gain(self, path: Floats) -> Floats:
        """(draw,): the outcome that a calendar adds to the current plan's, carryover included."""
        return self.outcome(path).total - self._current.total

    def forecast(self, outcome: Outcome) -> Floats:
        """(draw, week): the whole outcome in all the plan's weeks. Those that have passed have their actual one."""
        dates, count = self.outlook.dates, len(self._current_forecast)
        change = (outcome.weekly - self._current.weekly)[:, : dates.stop]
        # The forecast has fewer draws than the gain, and is to differ between two plans by exactly its mean.
        few = change[np.arange(count) * len(change) // count]
        ahead = (self._current_forecast + few - few.mean(axis=0) + change.mean(axis=0))[:, dates.left]
        return np.hstack([np.tile(self._actual, (len(ahead), 1)), ahead])

    def along(
        self,
        base: Floats,
        direction: Floats,
        steps: Floats,
        starts: np.ndarray | None = None,
        *,
        by_geo: bool = False,
    ) -> Floats:
        """(point, draw, stretch, place, channel): the outcome with `base`, plus some multiples of `direction`.

        `steps` broadcasts to (point, week, geo, channel), and scales the stock that `direction` leaves in each
        week. The weeks are summed in stretches, which begin at `starts`; by default there is one, and one place.
        """
        lagged, scales = (self._lagged(base), self._lagged(direction)), steps.transpose(0, 3, 2, 1)

        def sums(curve: Floats, effect: Floats) -> Floats:
            if starts is None:
                return np.vecdot(curve, effect)[..., None]
            return np.add.reduceat(curve * effect, starts, axis=-1)

        def totals(batch: _Batch) -> Floats:
            given, added = batch.around + batch.carried(lagged[0]), batch.carried(lagged[1])
            found = np.array(
                [sums(batch.fit.saturate(given + scale * added), batch.effect) for scale in scales]
            )
            return found if by_geo else found.sum(axis=3, keepdims=True)

        return np.concatenate(self._each(totals), axis=1).transpose(0, 1, 4, 3, 2)

    def at_totals(self, spread: Floats, totals: Floats) -> Floats:
        """(point, draw, channel), at (point, channel) totals that are spread as `spread` spreads one unit."""
        return self.along(0 * spread, spread, totals[:, None, None]).sum(axis=(2, 3))

    def slopes(self, path: Floats) -> Floats:
        """(draw, week, geo, channel): the return on one more unit of money."""
        lagged, left = self._lagged(path), self.outlook.dates.left

        def of_batch(batch: _Batch) -> Floats:
            below = np.maximum(batch.around + batch.carried(lagged) - _STOCK_STEP / 2, 0)
            rise = (batch.outcome(below + _STOCK_STEP) - batch.outcome(below)) / _STOCK_STEP
            later = sliding_window_view(rise, lagged.shape[1], axis=-1)[..., left, :]
            return np.einsum("dcgwl,dcl->dcgw", later, batch.fit.lag_weights)

        return (np.concatenate(self._each(of_batch)) * self.exposure_per_spend).transpose(0, 3, 2, 1)

    def coming(self, path: Floats) -> Panel:
        """All the coming weeks, with `path` as the plan."""
        return self.fit.future_panel(self.outlook.bought(path), self.outlook.known)

    @cached_property
    def exposure_per_spend(self) -> Floats:
        """(channel, geo, week): what money buys in each planned week, on the model's scale."""
        media, one = self.fit.design.media, np.ones_like(self.outlook.current)
        return (media.scaled(self.coming(one)) - media.scaled(self._dark))[..., self.outlook.dates.left]

    @cached_property
    def demand(self) -> Demand:
        around = self.fit.design.media.scaled(self._dark)[..., : self.outlook.dates.stop]
        return Demand(self.fit, self.outlook, around, self.exposure_per_spend)

    def unbounded(self, path: Floats) -> Outcome:
        """The outcome if all the money bought exposure."""
        lagged = self._lagged(path)

        def sums(batch: _Batch) -> tuple[Floats, Floats]:
            whole = batch.outcome(batch.around + batch.carried(lagged))
            return np.einsum("dcgw->dgc", whole), np.einsum("dcgw->dw", whole)

        return Outcome(*map(np.concatenate, zip(*self._each(sums), strict=True)))

    def _lagged(self, path: Floats) -> Floats:
        """(channel, lag, geo, week): the exposure that a calendar buys, shifted by each lag."""
        lags, left = self.fit.design.media.max_lag + 1, self.outlook.dates.left
        padding = [(0, 0), (0, 0), (lags - 1 + left.start, len(self.outlook.spend) - left.stop)]
        windows = sliding_window_view(np.pad(path.T * self.exposure_per_spend, padding), lags, axis=-1)
        return np.ascontiguousarray(np.moveaxis(windows[..., ::-1], -1, 1))

    def _each[T](self, work: Callable[[_Batch], T]) -> list[T]:
        whole, cells = self._solved, self._around

        def on(draws: slice) -> T:
            if (batch := self._batches.get(draws.start)) is None:
                part = whole.select(draws)
                around = part.stock(cells)
                batch = _Batch(part, np.broadcast_to(part.effect(cells), around.shape), around)
                if whole.draws * cells.count <= _KEPT_NUMBERS:
                    self._batches[draws.start] = batch
            return work(batch)

        return in_batches(on, whole.draws, cells.count)

    @cached_property
    def _current(self) -> Outcome:
        return self.unbounded(self.outlook.current)

    @cached_property
    def _unspent(self) -> Outcome:
        return self.unbounded(0 * self.outlook.current)

    @cached_property
    def _actual(self) -> Floats:
        return actual_outcome(self.fit, self.outlook.dates.whole)

    @cached_property
    def _current_forecast(self) -> Floats:
        """(draw, week), up to the plan's end."""
        stop = self.outlook.dates.stop
        coming = self.coming(self.outlook.current).select_weeks(slice(stop))
        return self._solved.thin(_FORECAST_DRAWS).forecast(coming).sum(axis=2)

    @cached_property
    def _solved(self) -> Fit:
        # A batch would otherwise solve for its coefficients again, over the whole history.
        return replace(self.fit, values=self.fit.all_values())

    @cached_property
    def _dark(self) -> Panel:
        return self.coming(0 * self.outlook.current)

    @cached_property
    def _around(self) -> Cells:
        return unfolded(cells_of(self.fit.design, self._dark))
