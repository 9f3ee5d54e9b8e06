"""What a plan may spend, as bounds on its cells and on sums of them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...config.plan import ChannelLimits, PlanSettings
from ...errors import InputError
from ...panel import Floats, Panel
from .dates import less_spent
from .habit import timing
from .layout import Layout
from .outlook import Outlook
from .ranges import Channel, Range, ends, move_rule, moved, pro_rata
from .refusals import check_names, reach_problems
from .region import Flights, Region, Sum
from .weekly import WeeklyRules


@dataclass(frozen=True, eq=False)
class Limits:
    """The cells are those of the `layout`.

    split: each cell's share of its channel's free money, in the current mix.
    groups: the user's limits on sums. `lane_sums` hold the cells of a channel, or of a lane, to its range.
    """

    layout: Layout
    channels: tuple[Channel, ...]
    ranges: tuple[Range, ...]
    lanes: Floats  # (2, lane): the ends of each lane's total
    split: Floats
    low: Floats
    high: Floats
    budget: Sum
    groups: tuple[Sum, ...]
    lane_sums: tuple[Sum, ...]
    flights: tuple[Flights, ...]

    @cached_property
    def region(self) -> Region:
        """No cell can take more than the budget leaves it, whatever its own limit."""
        high = np.minimum(self.high, self.low + max(self.budget.high - self.low.sum(), 0))
        return Region(self.low, high, (self.budget, *self.groups, *self.lane_sums), self.flights)

    @property
    def channel_ends(self) -> Floats:
        """(2, channel): the least and the most that each channel may spend."""
        return ends(self.ranges)

    @property
    def usual(self) -> Floats:
        """(channel,): the current totals."""
        return np.array([each.usual for each in self.channels])

    def at_total(self, total: float) -> Self:
        return replace(self, budget=self.budget._replace(low=total, high=total))

    def pro_rata(self, total: float) -> Floats:
        """The cells of the current mix at this total, as far as each channel's range lets it be."""
        return _spread(self.layout, self.split, pro_rata(self.usual, self.channel_ends, total))


@dataclass(frozen=True, eq=False)
class Rules:
    """The settings as they bear on the weeks that are left. `limits` applies them at a budget."""

    settings: PlanSettings
    weekly: WeeklyRules
    channels: tuple[Channel, ...]

    @classmethod
    def of(
        cls, outlook: Outlook, settings: PlanSettings, tested: Collection[str], unmeasured: Collection[str]
    ) -> Self:
        panel = outlook.panel
        check_names(outlook, settings)
        settings = less_spent(settings, panel, outlook.dates)
        layout = Layout.of(outlook, settings)
        weekly, current = WeeklyRules(outlook, layout, settings), outlook.current.sum(axis=(0, 1))
        # A blackout moves a channel's money to its other weeks. An amount for a period replaces that period's.
        replaced = (outlook.current * layout.is_set).sum(axis=(0, 1))
        usual, most = current - replaced + layout.by_channel(layout.least), layout.by_channel(weekly.ceiling)
        channels = tuple(
            Channel(
                usual[i],
                weekly.least[i],
                most[i],
                settings.channels.get(name, ChannelLimits()),
                *move_rule(name, settings, tested, unmeasured),
            )
            for i, name in enumerate(panel.channels)
        )
        return cls(settings, weekly, channels)

    @property
    def stated_total(self) -> float | None:
        settings = self.settings
        if settings.budget_change is not None:
            return float(self.weekly.outlook.current.sum() * (1 + settings.budget_change))
        if settings.budget is None and settings.budgets and settings.fixes_budget:
            return self.weekly.total
        return settings.budget

    @property
    def own_total(self) -> float:
        """The current plan's total once the limits in money are applied to it."""
        return sum(each.range(each.usual, each.usual).low for each in self.channels)

    @property
    def possible_totals(self) -> Floats:
        """The least and the most that the channels' limits in money allow."""
        return ends(each.widest for each in self.channels).sum(axis=1)

    def limits(self, total: float | None = None) -> Limits:
        """The limits at this fixed total, or else at the settings' own. Raises InputError if none can be met.

        The move limits lie around the current mix at that total.
        """
        outlook, layout, settings = self.weekly.outlook, self.weekly.layout, self.settings
        fixed = total is not None or settings.fixes_budget
        total = self.stated_total if total is None else total
        if total is None:
            total = float(outlook.current.sum()) if fixed else np.inf
        moves = moved(self.channels, total if fixed or total < self.own_total else None)
        ranges = tuple(map(Channel.range, self.channels, *moves))
        usual = np.array([each.usual for each in self.channels])
        centre = pro_rata(usual, ends(ranges), total if fixed else min(total, self.own_total))
        split = self._split(centre)
        lanes = self._lane_ends(ranges, moves, split)
        low, high = lanes
        if settings.timing != "keep":
            low, high = self.weekly.bounds(_spread(layout, split, centre), lanes, self._can_move)
        limits = Limits(
            layout=layout,
            channels=self.channels,
            ranges=ranges,
            lanes=lanes,
            split=split,
            low=low,
            high=high,
            budget=Sum("budget", np.ones(len(split)), total if fixed else 0.0, total),
            groups=(
                *_group_sums(outlook.panel, layout, settings),
                *self.weekly.budgets,
                *self.weekly.committed,
            ),
            lane_sums=tuple(self._lane_sums(ranges, lanes)),
            flights=tuple(self.weekly.flights(lanes)),
        )
        if problems := list(reach_problems(outlook.panel, limits)):
            raise InputError(*problems)
        return limits

    @cached_property
    def _can_move(self) -> Floats:
        """(channel,): a channel that is held or locked keeps its timing, unless it has weekly rules to meet."""
        return np.array(
            [
                each.own.has_weekly_rules
                or (each.own.lock is None and each.rule not in ("frozen", "unmeasured"))
                for each in self.channels
            ]
        )

    def _split(self, totals: Floats) -> Floats:
        outlook, layout = self.weekly.outlook, self.weekly.layout

        def shares(cells: Floats) -> Floats:
            sums = layout.by_channel(cells)
            return cells / layout.each_cell(np.where(sums > 0, sums, 1))

        is_open, spread = layout.shares > 0, timing(outlook.panel, outlook.current)
        usual, even = layout.cells(spread * is_open), layout.cells(spread.sum(axis=0) * is_open)
        split = shares(np.where(layout.each_cell(layout.by_channel(usual)) > 0, usual, even))
        free = _spread(layout, split, totals) - layout.least
        balanced = shares(self.weekly.balanced(free, self._can_move))
        return np.where(layout.each_cell(layout.by_channel(balanced)) > 0, balanced, split)

    def _lane_ends(self, ranges: tuple[Range, ...], moves: Floats, split: Floats) -> Floats:
        """(2, lane). A floor or a cap is on the channel's sum, and leaves its geos free to trade."""
        layout, (low, high) = self.weekly.layout, ends(ranges)
        if layout.by_geo:
            low, high = np.where(low < high, [np.minimum(low, moves[0]), np.maximum(high, moves[1])], low)
        return np.array([layout.by_lane(_spread(layout, split, each)) for each in (low, high)])

    def _lane_sums(self, ranges: tuple[Range, ...], lanes: Floats) -> Iterator[Sum]:
        layout, names = self.weekly.layout, self.weekly.outlook.panel.channels
        periods, places, channels = layout.shape
        if layout.by_geo:
            yield from map(Sum, names, np.tile(np.eye(channels), periods * places), *ends(ranges))
        if self.settings.timing != "keep":
            yield from map(Sum, names * places, np.tile(np.eye(places * channels), periods), *lanes)


def _spread(layout: Layout, split: Floats, totals: Floats) -> Floats:
    """The cells for some (channel,) totals."""
    return layout.least + split * layout.each_cell(np.maximum(totals - layout.by_channel(layout.least), 0))


def _group_sums(panel: Panel, layout: Layout, settings: PlanSettings) -> Iterator[Sum]:
    for name, group in settings.groups.items():
        in_geos = np.isin(panel.geos, group.geos or panel.geos) if layout.by_geo else np.ones(1)
        in_lanes = np.outer(in_geos, np.isin(panel.channels, group.channels or panel.channels))
        member = layout.each_cell(in_lanes.ravel().astype(float))
        if group.floor is not None:
            yield Sum(f"{name}: floor", member, low=group.floor, field=("groups", name))
        if group.cap is not None:
            yield Sum(f"{name}: cap", member, high=group.cap, field=("groups", name))
        if group.min_share is not None:
            yield Sum(f"{name}: min_share", member - group.min_share, low=0.0, field=("groups", name))
        if group.max_share is not None:
            yield Sum(f"{name}: max_share", member - group.max_share, high=0.0, field=("groups", name))
