"""The modelled weeks: the day they start on, and the first and last that the sources cover."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from ..config import Settings
from ..config.date_ranges import first_and_last
from ..config.sources import ControlSource, Weekday
from ..errors import InputError
from ..panel import EARLIER_WEEKS
from ..tables.table import Mask
from .channels import LoadedSpend
from .controls import controls_span
from .measures import LoadedSource
from .periods import DAY, WEEK, Periods, weekday, weekday_name
from .sales import sales_span
from .spend import Limit, media_ends, media_start
from .wording import counted, each, listing

MAX_WEEKS = 2_000

_WEEKDAYS: tuple[str, ...] = get_args(get_args(Weekday.__value__)[0])


def modelled_weeks(
    settings: Settings, sales: LoadedSource, media: Sequence[LoadedSpend], controls: Sequence[LoadedSource]
) -> tuple[Periods, list[str]]:
    """Return the whole weeks that every active source covers, and notices of what that leaves out."""
    sources = [sales, *media, *controls]
    first_weekday = _first_weekday(settings, sources)
    starts, ends = _limits(sales, media, controls)
    lost_first, lost_last = _left_out(starts, ends, first_weekday)
    covered = _whole_weeks(max(starts, key=_day).day, min(ends, key=_day).day, first_weekday)
    if settings.start:
        starts.append(Limit(np.datetime64(settings.start), f"start is {settings.start}"))
    if settings.end:
        ends.append(Limit(np.datetime64(settings.end), f"end is {settings.end}"))
    first, last = max(starts, key=_day), min(ends, key=_day)
    if not len(weeks := _whole_weeks(first.day, last.day, first_weekday)):
        raise InputError(f"The sources have no whole week in common: {first.reason}, and {last.reason}.")
    if settings.window_weeks and len(weeks) > settings.window_weeks:
        weeks = Periods("week", weeks.edges[-settings.window_weeks - 1 :])
    if len(weeks) > MAX_WEEKS:
        raise InputError(
            f"{sales.rows.name}: the {len(weeks):,} weeks from {weeks.starts[0]} are past the limit of "
            f"{MAX_WEEKS:,}. Check the dates, or set window_weeks."
        )
    # What the data lacks is worth a notice only at an end that the settings did not move anyway.
    notices = [
        lost_first * bool(weeks.edges[0] == covered.edges[0]),
        lost_last * bool(weeks.edges[-1] == covered.edges[-1]),
    ]
    return weeks, list(filter(None, notices))


def earlier_weeks(weeks: Periods, media: Sequence[LoadedSpend]) -> Periods:
    """Return the whole weeks of spend that are on file before the modelled ones, and can carry into them."""
    start, begun = weeks.edges[0], min(day for day in map(media_start, media) if day is not None)
    return _whole_weeks(max(begun, start - EARLIER_WEEKS * WEEK), start - DAY, int(weekday(start)))


def excluded_weeks(settings: Settings, weeks: Periods) -> Mask:
    """Return the weeks of which `exclude_weeks` names any day."""
    excluded = np.zeros(len(weeks), bool)
    for first, last in map(first_and_last, settings.exclude_weeks):
        excluded |= (weeks.ends >= np.datetime64(first)) & (weeks.starts <= np.datetime64(last))
    if excluded.all():
        raise InputError("mmm.yaml: exclude_weeks leaves no week to model.")
    return excluded


def exclusion_notices(settings: Settings, weeks: Periods) -> list[str]:
    """Return a notice of entries in `exclude_weeks` that lie outside the data, and may have a mistyped year."""
    outside = [
        days
        for days in settings.exclude_weeks
        for first, last in [map(np.datetime64, first_and_last(days))]
        if first > weeks.ends[-1] or (last < weeks.starts[0] and not settings.window_weeks)
    ]
    return [f"exclude_weeks: {listing(outside)} is outside the modelled period."] if outside else []


def _day(limit: Limit) -> np.datetime64:
    return limit.day


def _whole_weeks(first: np.datetime64, last: np.datetime64, first_weekday: int) -> Periods:
    edges = Periods.weeks(first, max(first, last), first_weekday).edges
    whole = edges[(edges >= first) & (edges <= last + DAY)]
    return Periods("week", whole if whole.size else edges[:1])


def _limits(
    sales: LoadedSource, media: Sequence[LoadedSpend], controls: Sequence[LoadedSource]
) -> tuple[list[Limit], list[Limit]]:
    spans = [(sales, sales_span(sales))]
    for loaded in controls:
        if isinstance(loaded.rows.source, ControlSource) and loaded.rows.source.missing_controls == "refuse":
            spans += [(loaded, controls_span(loaded))] if loaded.of_kind("control") else []
    starts = [Limit(first, f"{loaded.rows.name} starts on {first}") for loaded, (first, _) in spans]
    ends = [Limit(last, f"{loaded.rows.name} stops on {last}") for loaded, (_, last) in spans]
    # Only the earliest spend source limits the start: one that begins later is a launch.
    begun = [Limit(day, f"{each.rows.name} starts on {day}") for each in media if (day := media_start(each))]
    if not begun:
        raise InputError(
            f"{listing(each.rows.name for each in media)}: there is no spend up to the date asked for."
        )
    return [*starts, min(begun, key=_day)], [
        *ends,
        *(end for found in each(media_ends, media) for end in found),
    ]


def _left_out(starts: list[Limit], ends: list[Limit], first_weekday: int) -> tuple[str, str]:
    """Return a notice for each end of the period at which data are left out, or else an empty text."""
    first, last = max(starts, key=_day), min(ends, key=_day)
    modelled = _whole_weeks(first.day, last.day, first_weekday)
    before = -int((min(starts, key=_day).day - modelled.edges[0]) / DAY // 7)
    after = int((max(ends, key=_day).day - modelled.edges[-1]) / DAY // 7) + 1

    def notice(count: int, limit: Limit, end: str, is_whole: bool) -> str:
        if count <= 0:
            return ""
        if count == 1 and not is_whole:
            return f"The {end} week is unfinished and is left out, since {limit.reason}."
        return f"The period leaves out the {end} {counted(count, 'week')} of data, since {limit.reason}."

    return (
        notice(before, first, "first", first.day == modelled.edges[0]).replace("unfinished", "incomplete"),
        notice(after, last, "last", last.day + DAY == modelled.edges[-1]),
    )


def _first_weekday(settings: Settings, sources: Sequence[LoadedSource]) -> int:
    weekly = [
        each.rows for each in sources if each.rows.periods.unit == "week" and not each.rows.source.spread
    ]
    if settings.week_start:
        first, authority = _WEEKDAYS.index(settings.week_start), "week_start in mmm.yaml"
    elif weekly:
        first, authority = int(weekday(weekly[0].periods.week_start)), weekly[0].name
    else:
        first, authority = 0, ""
    problems = [
        f"{each.rows.name}: its rows are months, and the model needs weeks. Export it by day or week, or set "
        "spread: true on the source to share each month evenly over its days."
        for each in sources
        if each.rows.periods.unit == "month" and not each.rows.source.spread
        if each.of_kind("outcome") or isinstance(each, LoadedSpend)
    ]
    for rows in weekly:
        start = rows.periods.week_start
        if (offset := (first - int(weekday(start))) % 7) != 0:
            earlier = rows.name if offset == 1 else authority
            label = f"If the dates in {earlier} end their weeks, set week_label: end on it. Otherwise set"
            problems.append(
                f"{rows.name} has weeks that start on {weekday_name(start)}, "
                f"but those of {authority} start on {_WEEKDAYS[first].title()}. "
                f"{label if offset in (1, 6) else 'Set'} spread: true on {rows.name} "
                "to share each week evenly over its days."
            )
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return first
