"""Why no plan can follow some settings, with the setting at fault and the way out."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...config.plan import PlanSettings
from ...errors import InputError, problem_at, suggest
from ...panel import Panel
from ..periods import period_names
from .outlook import Outlook
from .region import TOLERANCE

if TYPE_CHECKING:
    from .limits import Limits

MAX_TIMED_CELLS = 3000


def amount(value: float) -> str:
    """Money in a message."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def check_names(outlook: Outlook, settings: PlanSettings) -> None:
    if problems := [*_name_problems(outlook.panel, settings), *_size_problems(outlook, settings)]:
        raise InputError(*problems)


def reach_problems(panel: Panel, limits: "Limits") -> Iterator[str]:
    """The limits that are out of reach on their own, or else the budget if it is."""
    slack = TOLERANCE * limits.high.sum()
    problems = list(_channel_problems(panel, limits, slack)) or list(_sum_problems(limits, slack))
    yield from problems or _budget_problems(limits, slack)


def _name_problems(panel: Panel, settings: PlanSettings) -> Iterator[str]:
    named: list[tuple[tuple[str, ...], str]] = [(("channels", name), name) for name in settings.channels]
    named += [(("frozen",), name) for name in settings.frozen]
    named += [
        (("groups", key, "channels"), name) for key, own in settings.groups.items() for name in own.channels
    ]
    for field, name in named:
        if name not in panel.paid:
            yield problem_at(field, f'"{name}" is not a paid channel. {suggest(name, panel.paid)}')
    for name, group in settings.groups.items():
        field = ("groups", name, "geos")
        if group.geos and not settings.by_geo:
            yield problem_at(field, "limits on geos need a per-geo plan. Set plan.by_geo: true.")
        for geo in group.geos:
            if geo not in panel.geos:
                yield problem_at(field, f'"{geo}" is not a geo of the data. {suggest(geo, panel.geos)}')
    if settings.by_geo and panel.is_national:
        yield problem_at(
            ("by_geo",), "the data have no geos. Name the column in sales.geo, or remove this setting."
        )
    if settings.objective == "profit" and settings.margin is None:
        yield problem_at(("objective",), "profit needs a margin. Set margin in mmm.yaml.")


def _size_problems(outlook: Outlook, settings: PlanSettings) -> Iterator[str]:
    weeks, panel = outlook.dates.weeks, outlook.panel
    periods = {"keep": 0, "month": len(set(period_names(weeks, "month"))), "week": len(weeks)}[
        settings.timing
    ]
    cells = periods * len(panel.paid) * (len(panel.geos) if settings.by_geo else 1)
    if cells > MAX_TIMED_CELLS:
        yield problem_at(
            ("timing",),
            f"this plan has {cells:,} amounts to choose, and the limit is {MAX_TIMED_CELLS:,}. Plan by month, for "
            "fewer weeks, or without by_geo.",
        )


def _channel_problems(panel: Panel, limits: "Limits", slack: float) -> Iterator[str]:
    for name, channel in zip(panel.channels, limits.channels, strict=True):
        own = channel.own
        lock = None if own.lock == "current" else own.lock
        floor, cap = (own.floor, own.cap) if lock is None else (lock, lock)
        key = "lock" if lock is not None else "cap"
        if cap is not None and channel.least > cap + slack:
            words = f"it is {amount(cap)}, but {amount(channel.least)} is set or committed. Raise it."
            yield problem_at(("channels", name, key), words)
        elif (least := max(floor or 0, channel.least)) > channel.most + slack:
            words = (
                f"it must spend {amount(least)}, but its blackouts, periods and max_weekly leave room for "
                f"{amount(channel.most)}. Ease one of them."
            )
            yield problem_at(("channels", name), words)


def _sum_problems(limits: "Limits", slack: float) -> Iterator[str]:
    for each in limits.groups:
        ends = each.weights * np.array([limits.low, limits.high])
        if (gap := max(each.low - ends.max(axis=0).sum(), ends.min(axis=0).sum() - each.high)) > slack:
            yield problem_at(
                each.field,
                f"{each.name} is out of reach by {amount(gap)} within its channels' own limits. Ease it, or raise "
                "plan.max_move and plan.max_move_untested.",
            )


def _budget_problems(limits: "Limits", slack: float) -> Iterator[str]:
    (least, most), budget = limits.channel_ends.sum(axis=1), limits.budget
    in_money = sum(each.low for each in limits.ranges if each.low_rule in ("floor", "locked", "committed"))
    if in_money > budget.high + slack:
        yield problem_at(
            ("budget",),
            f"the floors, locks and commitments add up to {amount(in_money)} and the budget is "
            f"{amount(budget.high)}, a gap of {amount(in_money - budget.high)}. Lower them, or raise the budget.",
        )
    elif (gap := max(least - budget.high, budget.low - most)) > slack:
        yield problem_at(
            ("budget",),
            f"the budget is {amount(budget.high)}, but the channels that are locked, capped, frozen, driven, "
            f"unmeasured or not running allow {'no less than' if least > budget.high else 'no more than'} "
            f"{amount(least if least > budget.high else most)}, a gap of {amount(gap)}. Change the budget, or ease "
            "plan.channels.",
        )
