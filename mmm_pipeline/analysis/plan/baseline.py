"""The current plan: what the business would spend by habit, or the user's own amounts in its place."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from ...config.periods import checked_period
from ...config.plan import Amounts, PlanSettings
from ...errors import InputError, problem_at, suggest
from ...model.gaps import on_file
from ...panel import Floats, Panel
from ..periods import in_period
from .dates import Dates
from .habit import QUARTER, habit_of, timing


def current_path(panel: Panel, settings: PlanSettings) -> Floats:
    """(week, geo, channel): the current plan in the weeks that are planned."""
    dates = Dates.of(panel, settings)
    return coming_spend(panel, settings, dates, dates.stop)[dates.left]


def coming_spend(panel: Panel, settings: PlanSettings, dates: Dates, weeks: int) -> Floats:
    """(week, geo, channel), from the week after the data: the current plan, and usual spend around it."""
    if settings.baseline_file:
        raise ValueError("the baseline file has not been read; pass the settings from with_plan_inputs")
    spend = _latest(panel, dates, weeks) if settings.baseline == "latest" else habit_of(panel).spend(weeks)
    if isinstance(settings.baseline, dict):
        spend[dates.left] = with_amounts(spend[dates.left], settings.baseline, panel, dates, "baseline")
    return spend


def with_amounts(path: Floats, amounts: Amounts, panel: Panel, dates: Dates, key: str) -> Floats:
    """`path` with the stated amounts in place of its own, and timed like it where they leave that open.

    A channel has a total or weekly amounts, those for each geo, or amounts for the plan's weeks in some periods.
    `key` is the setting that messages name.
    """
    if problems := list(_problems(amounts, panel, dates, key)):
        raise InputError(*problems)
    path, spread = path.copy(), timing(panel, path)
    weeks_in = cache(lambda label: in_period(dates.weeks, checked_period(label)))
    for name, schedule in amounts.items():
        channel = panel.channels.index(name)
        places: list[tuple[slice, Any]] = [(slice(None), schedule)]
        if isinstance(schedule, dict) and _by_geo(schedule, panel):
            path[:, ~np.isin(panel.geos, list(schedule)), channel] = 0
            places = [(slice(i := panel.geos.index(geo), i + 1), own) for geo, own in schedule.items()]
        for geos, own in places:
            spend, usual = path[:, geos, channel], _by_week_and_geo(spread[:, geos, channel])
            if isinstance(own, tuple):
                spend[:] = usual[1] * np.array(own[-len(spend) :])[:, None]
            elif isinstance(own, dict):
                for weeks, total in ((weeks_in(label), np.sum(each)) for label, each in own.items()):
                    spend[weeks] = _spread(total, *usual, weeks)
            else:
                spent = dates.so_far(panel.spend)[:, geos, channel].sum()
                spend[:] = _spread(max(own - spent, 0), *usual, np.ones(len(spend), bool))
    return path


def _latest(panel: Panel, dates: Dates, weeks: int) -> Floats:
    """The latest weeks again in the plan's, and the last quarter's mean before and after them."""
    known, length = panel.spend[on_file(panel)], len(dates.weeks)
    if length > len(panel.weeks):
        words = (
            f"the current plan is the latest {length} weeks of spend, but the data cover {len(panel.weeks)}. "
            "Lower it, or set plan.baseline: seasonal."
        )
        raise InputError(problem_at(("weeks",), words))
    spend = np.repeat(np.maximum(known[-QUARTER:].mean(axis=0, keepdims=True), 0), weeks, axis=0)
    recent = known[np.arange(-length, 0) % len(known)]
    # A refund lowers the total, but no week of a plan can buy less than nothing.
    spend[dates.left] = timing(panel, np.maximum(recent, 0)) * np.maximum(recent.sum(axis=(0, 1)), 0)
    return spend


def _by_geo(schedule: dict[str, Any], panel: Panel) -> bool:
    return any(label in panel.geos or not label[:4].isdigit() for label in schedule)


def _by_week_and_geo(usual: Floats) -> tuple[Floats, Floats]:
    """Each week's amount, and its (week, geo) split. A dark week is split as the others are."""
    weekly, by_geo = usual.sum(axis=1), usual.sum(axis=0) if usual.any() else np.ones(usual.shape[1])
    split = np.where(weekly[:, None] > 0, usual, by_geo)
    return weekly, split / split.sum(axis=1, keepdims=True)


def _spread(total: float, weekly: Floats, split: Floats, weeks: np.ndarray) -> Floats:
    """(week, geo): a total over some weeks, timed as usual, or evenly if they are usually dark."""
    like = weekly[weeks] if weekly[weeks].any() else np.ones(weeks.sum())
    return (total * like / (like.sum() or 1))[:, None] * split[weeks]


def _problems(amounts: Amounts, panel: Panel, dates: Dates, key: str) -> Iterator[str]:
    for name, schedule in amounts.items():
        for words in dict.fromkeys(_channel_problems(name, schedule, panel, dates)):
            yield problem_at((key, name), words)


def _channel_problems(name: str, schedule: Any, panel: Panel, dates: Dates) -> Iterator[str]:
    if name not in panel.paid:
        yield f'"{name}" is not a paid channel. {suggest(name, panel.paid)}'
    by_geo = isinstance(schedule, dict) and _by_geo(schedule, panel)
    for geo, own in (schedule if by_geo else {panel.geos[0]: schedule}).items():
        if geo not in panel.geos:
            yield f'"{geo}" is neither a period, such as 2027-04, nor a geo of the data. {suggest(geo, panel.geos)}'
        if isinstance(own, tuple) and not len(dates.weeks) <= len(own) <= len(dates.whole):
            yield (
                f"there are {len(own)} weekly amounts, and the plan has {len(dates.whole)} weeks. Give one for "
                "each week, or one total."
            )
        elif isinstance(own, dict) and own:
            try:
                periods = [checked_period(label) for label in own]
            except ValueError as error:
                yield f"{error}."
                continue
            if not any(in_period(dates.whole, period).any() for period in periods):
                yield f"none of its dates is in the plan, {dates.whole[0].date()} to {dates.last_day.date()}."
