"""The one step from the optimiser's decisions to a weekly calendar of spend."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...config.plan import Amounts, PlanSettings
from ...panel import Floats
from ..periods import in_period, period_names
from .baseline import with_amounts
from .habit import timing
from .outlook import Outlook


@dataclass(frozen=True, eq=False)
class Layout:
    """A cell is an amount that the optimiser sets: for a channel, in a place, in a period.

    There is one place unless the plan is by geo, and one period unless it chooses the timing. A lane is a
    channel in a place. Cells run through the channels first, then the places, then the periods.

    fixed: (week, geo, channel), the amounts that the user has set for some periods, where `is_set`.
    shares: (week, geo, channel), how the rest of each cell is spread. Zero in those periods and in blackouts.
    periods: (week,), the period of each week.
    timed: other weights for the weeks of each cell, given the calendar, where some channels follow others.
    """

    fixed: Floats
    is_set: NDArray[np.bool_]
    shares: Floats
    periods: NDArray[np.intp]
    by_geo: bool
    timed: Callable[[Floats], Floats] | None = None

    @classmethod
    def of(cls, outlook: Outlook, settings: PlanSettings) -> Self:
        """Within a cell, money is spread as in the current plan, or evenly where that has none."""
        fixed, is_set, is_open = _fixed_and_open(outlook, settings)
        current = timing(outlook.panel, outlook.current)
        usual = cls(
            fixed, is_set, current * is_open, _periods(outlook.dates.weeks, settings), settings.by_geo
        )
        weights = replace(
            usual, shares=np.where(usual._sizes > 0, usual.shares, current.sum(axis=0) * is_open)
        )
        return replace(weights, shares=weights.shares / np.where(weights._sizes > 0, weights._sizes, 1))

    @property
    def shape(self) -> tuple[int, int, int]:
        """(period, place, channel)."""
        _, geos, channels = self.shares.shape
        return int(self.periods[-1]) + 1, geos if self.by_geo else 1, channels

    def calendar(self, cells: Floats) -> Floats:
        """(week, geo, channel): the spend that these decisions make."""
        path = self.fixed + self.shares * (cells - self.least).reshape(self.shape)[self.periods]
        if self.timed is None:
            return path
        sums = self.cells(weights := self.timed(path))
        return weights * (cells / np.where(sums > 0, sums, np.inf)).reshape(self.shape)[self.periods]

    def cells(self, values: Floats) -> Floats:
        """(..., cell): the sums of (..., week, geo, channel) values."""
        by_period = np.add.reduceat(values, np.flatnonzero(np.diff(self.periods, prepend=-1)), axis=-3)
        return (by_period if self.by_geo else by_period.sum(axis=-2)).reshape(*values.shape[:-3], -1)

    def weights(self, counted: Floats) -> Floats:
        """(..., cell): what a unit more of each cell adds to a sum over the calendar, weighted by `counted`."""
        return self.cells(self.shares * counted)

    def by_channel(self, cells: Floats) -> Floats:
        return cells.reshape(*cells.shape[:-1], -1, self.shape[2]).sum(axis=-2)

    def by_lane(self, cells: Floats) -> Floats:
        return cells.reshape(*cells.shape[:-1], self.shape[0], -1).sum(axis=-2)

    def each_cell(self, values: Floats) -> Floats:
        """(cell,): the value of each cell's channel, or of its lane."""
        return np.resize(values, len(self.least))

    @cached_property
    def least(self) -> Floats:
        """(cell,): the money that is fixed."""
        return self.cells(self.fixed)

    @cached_property
    def is_open(self) -> NDArray[np.bool_]:
        """(cell,): whether it can take any more than that."""
        return self.cells(self.shares) > 0

    @cached_property
    def _sizes(self) -> Floats:
        return self.cells(self.shares).reshape(self.shape)[self.periods]


def _periods(weeks: pd.DatetimeIndex, settings: PlanSettings) -> NDArray[np.intp]:
    if settings.timing == "month":
        return pd.factorize(np.array(period_names(weeks, "month")))[0]
    return np.arange(len(weeks)) * (settings.timing == "week")


def _fixed_and_open(
    outlook: Outlook, settings: PlanSettings
) -> tuple[Floats, NDArray[np.bool_], NDArray[np.bool_]]:
    panel, dates = outlook.panel, outlook.dates
    is_open, is_set = (np.full((len(dates.weeks), 1, len(panel.channels)), each) for each in (True, False))
    amounts: Amounts = {}
    for name, own in settings.channels.items():
        channel = panel.channels.index(name)
        for period in own.blackouts:
            is_open[in_period(dates.weeks, period), 0, channel] = False
        for period in own.periods:
            is_set[in_period(dates.weeks, period), 0, channel] = True
        if is_set[..., channel].any():
            amounts[name] = dict(own.periods)
    fixed = with_amounts(outlook.current * is_open, amounts, panel, dates, "channels") * is_set
    return fixed, is_set, is_open & ~is_set
