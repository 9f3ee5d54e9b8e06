"""The limits on when money is spent: levels on record, budgets by period, committed buys and flights."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...config.plan import ChannelLimits, PlanSettings
from ...model.gaps import on_file
from ...panel import Floats
from ..periods import in_period
from .layout import Layout
from .outlook import Outlook
from .region import Flights, Sum

_RECORD_WEEKS = 104
_RARE = 0.05  # Levels beyond this share of the weeks, at either end, are too rare to plan on.
_BALANCINGS = 60


@dataclass(frozen=True, eq=False)
class WeeklyRules:
    outlook: Outlook
    layout: Layout
    settings: PlanSettings

    @cached_property
    def budgets(self) -> tuple[Sum, ...]:
        """Where the objective chooses the total, these are ceilings."""
        sums = (
            self._sum(f"the budget for {period}", period, amount)
            for period, amount in self.settings.budgets.items()
        )
        return tuple(each._replace(low=-np.inf) if not self.settings.fixes_budget else each for each in sums)

    @cached_property
    def committed(self) -> tuple[Sum, ...]:
        return tuple(
            self._sum(f"{name}: committed for {period}", period, amount, name)._replace(high=np.inf)
            for name, own in self.settings.channels.items()
            for period, amount in own.committed.items()
        )

    @property
    def total(self) -> float:
        """The budgets of the periods that have one, and the current plan in the other weeks."""
        weekly, periods = self.outlook.current.sum(axis=(1, 2)), self.settings.budgets
        for period in periods:
            weekly[in_period(self.outlook.dates.weeks, period)] = 0
        return float(weekly.sum() + sum(self._due(period, amount) for period, amount in periods.items()))

    @cached_property
    def least(self) -> Floats:
        """(channel,): the money that is set or committed."""
        layout = self.layout
        least = layout.by_channel(layout.least)
        for each in self.committed:
            least += max(each.low - float(each.weights @ layout.least), 0) * (
                layout.by_channel(each.weights) > 0
            )
        return least

    @cached_property
    def ceiling(self) -> Floats:
        """(cell,): the most that keeps each week within `max_weekly`. Places share it as they do the money."""
        layout, usual = self.layout, self.outlook.current.sum(axis=0)
        weekly = np.array([np.inf if own.max_weekly is None else own.max_weekly for own in self._own])
        if layout.by_geo:
            split = (usual + 1e-12) / (usual + 1e-12).sum(axis=0)
            weekly = weekly * split
        return layout.least + self._at_weekly(weekly, np.minimum)

    def balanced(self, free: Floats, can_move: Floats) -> Floats:
        """(cell,) money, shifted in proportion between the periods to meet their budgets and commitments.

        This is iterative proportional fitting. Each channel keeps its total, and its timing unless it `can_move`.
        """
        layout, sums = self.layout, (*self.committed, *self.budgets)
        if not sums:
            return free
        totals, movable = layout.by_channel(free), layout.each_cell(can_move) * layout.is_open
        free = free + 1e-9 * layout.each_cell(totals) * movable
        for _ in range(_BALANCINGS):
            for each in sums:
                value, part = each.weights @ (layout.least + free), each.weights @ (free * movable)
                if part > 0:
                    factor = max(1 + float((np.clip(value, each.low, each.high) - value) / part), 0)
                    free = free * (1 + (factor - 1) * each.weights * movable)
            now = layout.by_channel(free)
            free = free * layout.each_cell(totals / np.where(now > 0, now, 1))
        return free

    def bounds(self, usual: Floats, lanes: Floats, can_move: Floats) -> Floats:
        """(2, cell): the levels on record, widened to hold the `usual` cells and the (2, lane) range of totals."""
        layout, least = self.layout, self.layout.least
        low, high = self._at_weekly(self._record[0], np.maximum), self._at_weekly(self._record[1], np.minimum)
        for each in self.flights(lanes):
            own = each.weights.any(axis=0)
            low[own], high[own] = 0, np.maximum(high[own], each.least * layout.is_open[own])
        stated = np.isfinite(self.ceiling)
        high = np.where(stated, self.ceiling - least, high)
        low, high = np.minimum(low, usual - least), np.maximum(high, usual - least)
        room = np.maximum(lanes - layout.by_lane(least), 0)
        lowest, highest = (np.maximum(layout.by_lane(each), 1e-300) for each in (low, high))
        low = low * layout.each_cell(np.minimum(room[0], lowest) / lowest)
        high = high * layout.each_cell(
            np.where(layout.by_lane(high) > 0, np.maximum(room[1], highest), 0) / highest
        )
        high = np.minimum(np.minimum(high, layout.each_cell(room[1])) + least, self.ceiling)
        return np.where(layout.each_cell(can_move), [np.minimum(low + least, high), high], usual)

    def flights(self, lanes: Floats) -> Iterator[Flights]:
        """Unless it is stated, the least of a week on air is a low active week on record."""
        panel, (weeks, places, channels) = self.outlook.panel, self.layout.shape
        for channel, own in enumerate(self._own):
            most = lanes[1].reshape(places, channels)[:, channel].sum()
            if not own.has_flights or most <= 0:
                continue
            past, length = panel.spend[..., channel].sum(axis=1), min(own.min_flight or 1, weeks)
            usual = np.quantile(past[past > 0][-_RECORD_WEEKS:], _RARE) if (past > 0).any() else np.inf
            fewest = lanes[0].reshape(places, channels)[:, channel].sum() or most
            least = own.min_weekly or min(usual, fewest / length, own.max_weekly or np.inf)
            weights = np.kron(np.eye(weeks), np.tile(np.arange(channels) == channel, places))
            running = bool(self.outlook.dates.passed and past[-1] > 0)
            name = panel.channels[channel]
            yield Flights(f"{name}: flights", weights, float(least), length, running, ("channels", name))

    @cached_property
    def _record(self) -> Floats:
        """(2, place, channel): a low week, dark ones included, and a high active week."""
        panel = self.outlook.panel
        weekly = np.maximum(panel.spend[on_file(panel)], 0)
        weekly = weekly if self.layout.by_geo else weekly.sum(axis=1, keepdims=True)
        lately = weekly[-_RECORD_WEEKS:]
        active = np.where((lately > 0) | ~lately.any(axis=0), lately, np.nan)
        return np.array([np.quantile(lately, _RARE, axis=0), np.nanquantile(active, 1 - _RARE, axis=0)])

    def _at_weekly(self, level: Floats, pick: np.ufunc) -> Floats:
        """(cell,): the money at which the first (`np.minimum`) or the last of its weeks reaches this level."""
        layout = self.layout
        shares = layout.shares if layout.by_geo else layout.shares.sum(axis=1, keepdims=True)
        neutral = np.inf if pick is np.minimum else 0.0
        money = np.divide(level, shares, out=np.full(shares.shape, neutral), where=shares > 0)
        starts = np.flatnonzero(np.diff(layout.periods, prepend=-1))
        return np.where(layout.is_open, pick.reduceat(money, starts).ravel(), 0.0)

    @cached_property
    def _own(self) -> list[ChannelLimits]:
        return [self.settings.channels.get(name, ChannelLimits()) for name in self.outlook.panel.channels]

    def _due(self, period: str, amount: float, channel: str | None = None) -> float:
        panel = self.outlook.panel
        spend = panel.spend if channel is None else panel.spend[..., [panel.channels.index(channel)]]
        return self.outlook.dates.due(period, amount, panel, spend.sum(axis=(1, 2)))

    def _sum(self, name: str, period: str, amount: float, channel: str | None = None) -> Sum:
        layout, channels = self.layout, self.outlook.panel.channels
        counted = np.outer(
            in_period(self.outlook.dates.weeks, period), np.isin(channels, channel or channels)
        )
        weights = layout.weights(counted[:, None].astype(float))
        # The fixed money of a cell need not lie in the same weeks as the rest of it.
        due = (
            self._due(period, amount, channel)
            - (layout.fixed * counted[:, None]).sum()
            + weights @ layout.least
        )
        return Sum(
            name, weights, due, due, ("channels", channel, "committed") if channel else ("budgets", period)
        )
