"""What a plan may spend, as bounds on its cells and on sums of them.

A cell is what the optimiser sets: a channel, or in a per-geo plan a channel in one geo, geo after geo.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...config.plan import ChannelLimits, PlanSettings
from ...errors import InputError, suggest
from ...panel import Floats, Panel
from .baseline import timing

TOLERANCE = 1e-9  # of the total
BINDING = 1e-4  # how near to a limit counts as on it


class OutOfReach(InputError):
    """No plan within the limits adds up to the budget."""


class Range(NamedTuple):
    """A channel's limits, each with the name of the rule behind it."""

    low: float
    high: float
    low_rule: str
    high_rule: str

    def binding(self, spend: float) -> str:
        if spend >= self.high * (1 - BINDING):
            return self.high_rule
        return self.low_rule if spend <= self.low + BINDING * self.high else ""


class Sum(NamedTuple):
    """low <= weights @ cells <= high."""

    name: str
    weights: Floats
    low: float = -np.inf
    high: float = np.inf

    def slack(self, cells: Floats) -> float:
        value = float(self.weights @ cells)
        return min(value - self.low, self.high - value)


@dataclass(frozen=True, eq=False)
class Limits:
    current: Floats
    low: Floats
    high: Floats
    split: Floats  # the cell's share of its channel
    ranges: tuple[Range, ...]  # by channel
    groups: tuple[Sum, ...]
    channel_sums: tuple[Sum, ...]  # what holds a channel's geos to its range
    budget: Sum

    @property
    def sums(self) -> tuple[Sum, ...]:
        return (self.budget, *self.groups, *self.channel_sums)

    @property
    def channel_ends(self) -> Floats:
        """(2, channel): the least and the most that each channel may spend."""
        return _ends(self.ranges)

    def by_channel(self, cells: Floats) -> Floats:
        return cells.reshape(*cells.shape[:-1], -1, len(self.ranges)).sum(axis=-2)

    def allow(self, cells: Floats) -> bool:
        return all(each.slack(cells) >= -TOLERANCE * self.high.sum() for each in self.sums)

    def pro_rata(self, total: float) -> Floats:
        """The current mix at this total, as far as each channel's range lets it be."""
        low, high = self.channel_ends
        totals = _pro_rata(self.by_channel(self.current), low, high, total)
        return np.resize(totals, len(self.split)) * self.split


def plan_limits(
    panel: Panel, path: Floats, settings: PlanSettings, tested: Collection[str], unmeasured: Collection[str]
) -> Limits:
    """Raises InputError where the settings name what is not there, or where no plan can satisfy them."""
    if problems := list(_name_problems(panel, settings)):
        raise InputError(*problems)
    current = path.sum(axis=(0, 1))
    total = settings.budget or current.sum() * (1 + (settings.budget_change or 0))
    own = [settings.channels.get(name, ChannelLimits()) for name in panel.channels]
    moves, rules = zip(*(_move_rule(n, settings, tested, unmeasured) for n in panel.channels), strict=True)
    centre = current
    if settings.scale_limits:
        unlimited = np.where((np.array(moves) > 0) & (current > 0), [[0.0], [total]], current)
        low, high = _ends(map(_range, current, unlimited[0], unlimited[1], rules, own))
        centre = _pro_rata(current, low, high, total)
    moved = centre * np.maximum(1 + np.outer([-1, 1], moves), 0)
    ranges = tuple(map(_range, current, moved[0], moved[1], rules, own))

    split = timing(panel, path).sum(axis=0) if settings.by_geo else np.ones((1, len(current)))
    low, high = _ends(ranges)
    members = np.tile(np.eye(len(current)), len(split))
    channel_sums = tuple(map(Sum, panel.channels, members, low, high)) if settings.by_geo else ()
    if settings.by_geo:
        # A floor or a cap is on the channel's sum, and leaves its geos free to trade within the move limit.
        low, high = np.where(low < high, [np.minimum(low, moved[0]), np.maximum(high, moved[1])], low)
    capped = settings.fixes_budget or (settings.budget, settings.budget_change) != (None, None)
    limits = Limits(
        current=(current * split).ravel(),
        low=(low * split).ravel(),
        high=(high * split).ravel(),
        split=split.ravel(),
        ranges=ranges,
        groups=tuple(each for name in settings.groups for each in _group_sums(name, panel, settings)),
        channel_sums=channel_sums,
        budget=Sum("budget", np.ones(split.size), total * settings.fixes_budget, total if capped else np.inf),
    )
    _check_reach(limits)
    return limits


def amount(value: float) -> str:
    """Money in a message."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _move_rule(
    name: str, settings: PlanSettings, tested: Collection[str], unmeasured: Collection[str]
) -> tuple[float, str]:
    if name in settings.frozen:
        return 0.0, "frozen"
    if name in unmeasured:
        return 0.0, "unmeasured"
    if name in settings.channels and (own := settings.channels[name].max_move) is not None:
        return own, "move limit"
    if name in tested:
        return settings.max_move, "move limit"
    return settings.max_move_untested, "untested move limit"


def _range(current: float, low: float, high: float, rule: str, own: ChannelLimits) -> Range:
    if own.lock is not None:
        locked = current if own.lock == "current" else own.lock
        return Range(locked, locked, "locked", "locked")
    if high == 0 and rule.endswith("move limit"):
        rule = "not running"
    found = Range(low, high, rule, rule)
    if own.floor is not None and own.floor > low:
        found = Range(own.floor, max(high, own.floor), "floor", "floor" if own.floor >= high else rule)
    if own.cap is not None and own.cap < found.high:
        found = Range(
            min(found.low, own.cap), own.cap, "cap" if own.cap <= found.low else found.low_rule, "cap"
        )
    return found


def _ends(ranges: Iterable[Range]) -> Floats:
    """(2, channel): the lows and the highs."""
    return np.array([each[:2] for each in ranges]).T


def _pro_rata(current: Floats, low: Floats, high: Floats, total: float) -> Floats:
    """`current` times the one factor that, after clipping, gives the total or comes nearest."""
    running = current > 0
    factors = np.unique(
        np.concatenate([[0.0], low[running] / current[running], high[running] / current[running]])
    )
    totals = np.clip(factors[:, None] * current, low, high).sum(axis=1)
    unchanged = np.clip(current, low, high)
    if abs(unchanged.sum() - total) <= TOLERANCE * total:
        return unchanged
    return np.clip(np.interp(total, totals, factors) * current, low, high)


def _group_sums(name: str, panel: Panel, settings: PlanSettings) -> Iterator[Sum]:
    group = settings.groups[name]
    in_geos = np.isin(panel.geos, group.geos or panel.geos) if settings.by_geo else np.ones(1, bool)
    member = (
        np.outer(in_geos, np.isin(panel.channels, group.channels or panel.channels)).ravel().astype(float)
    )
    if group.floor is not None:
        yield Sum(f"{name}: floor", member, low=group.floor)
    if group.cap is not None:
        yield Sum(f"{name}: cap", member, high=group.cap)
    if group.min_share is not None:
        yield Sum(f"{name}: min_share", member - group.min_share, low=0.0)
    if group.max_share is not None:
        yield Sum(f"{name}: max_share", member - group.max_share, high=0.0)


def _name_problems(panel: Panel, settings: PlanSettings) -> Iterator[str]:
    named = {"channels": tuple(settings.channels), "frozen": settings.frozen}
    named |= {f"groups.{name}.channels": group.channels for name, group in settings.groups.items()}
    for key, names in named.items():
        for name in names:
            if name not in panel.paid:
                yield f'plan.{key}: "{name}" is not a paid channel. {suggest(name, panel.paid)}'
    for name, group in settings.groups.items():
        if group.geos and not settings.by_geo:
            yield f"plan.groups.{name}.geos: limits on geos need a per-geo plan. Set plan.by_geo: true."
        for geo in group.geos:
            if geo not in panel.geos:
                yield f'plan.groups.{name}.geos: "{geo}" is not a geo of the data. {suggest(geo, panel.geos)}'
    if settings.by_geo and panel.is_national:
        yield "plan.by_geo: the data have no geos. Name the column in sales.geo, or remove this setting."
    if settings.objective == "profit" and settings.margin is None:
        yield "plan.objective: profit needs a margin. Set margin in mmm.yaml."


def _check_reach(limits: Limits) -> None:
    slack = TOLERANCE * limits.high.sum()
    problems = []
    for group in limits.groups:
        ends = group.weights * np.array([limits.low, limits.high])
        if (gap := max(group.low - ends.max(axis=0).sum(), ends.min(axis=0).sum() - group.high)) > slack:
            problems.append(
                f"plan.groups.{group.name} is out of reach by {amount(gap)} within its channels' own limits. "
                "Ease it, or raise plan.max_move and plan.max_move_untested."
            )
    if problems:
        raise InputError(*problems)
    least, most = limits.channel_ends.sum(axis=1)
    in_money = sum(each.low for each in limits.ranges if each.low_rule in ("floor", "locked"))
    budget = limits.budget
    if in_money > budget.high + slack:
        raise InputError(
            f"plan.channels: the floors and locks add up to {amount(in_money)} and the budget is "
            f"{amount(budget.high)}, a gap of {amount(in_money - budget.high)}. Lower them, or raise "
            "plan.budget."
        )
    if (gap := max(least - budget.high, budget.low - most)) > slack:
        raise OutOfReach(
            f"plan.budget: the budget is {amount(budget.high)}, but the channels' limits allow only "
            f"{amount(least)} to {amount(most)}, a gap of {amount(gap)}. Change the budget, ease the limits "
            "(plan.max_move, plan.max_move_untested, plan.channels), or set plan.scale_limits: true to "
            "measure moves from the current mix at the new budget."
        )
