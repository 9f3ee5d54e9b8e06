"""Days, weeks and months, and how they fall into the modelled weeks."""

import calendar
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..config.sources import Period, Source
from ..errors import InputError
from ..panel import Floats
from ..tables import Table, dated_by_end
from ..tables.table import Mask

type Days = NDArray[np.datetime64]

DAY = np.timedelta64(1, "D")
WEEK = np.timedelta64(7, "D")


def weekday(days: Days | np.datetime64) -> NDArray[np.int64]:
    """Return the day of the week, from 0 for Monday."""
    return np.asarray((days.astype(np.int64) + 3) % 7)


def weekday_name(day: np.datetime64) -> str:
    return calendar.day_name[int(weekday(day))]


def distinct_days(days: Days) -> Days:
    """Return each day once, in order. No date lies before 1970, so their numbers can be counted directly."""
    return np.flatnonzero(np.bincount(days.view(np.int64))).astype("datetime64[D]")


@dataclass(frozen=True, eq=False)
class Periods:
    """Consecutive days, weeks or months. `edges` holds their first days, then the day after the last."""

    unit: Period
    edges: Days

    def __len__(self) -> int:
        return len(self.edges) - 1

    @classmethod
    def weeks(cls, first: np.datetime64, last: np.datetime64, first_weekday: int) -> "Periods":
        """Return the weeks that touch the days from `first` to `last`."""
        start = first - (int(weekday(first)) - first_weekday) % 7 * DAY
        return cls("week", np.arange(start, last + WEEK + DAY, WEEK))

    @classmethod
    def around(cls, days: Days, unit: Period, labelled_by_end: bool) -> "Periods":
        """Return the periods from that of the first of `days` to that of the last."""
        first, last = days.min(), days.max()
        if unit == "day":
            return cls(unit, np.arange(first, last + 2 * DAY))
        if unit == "week":
            return cls.weeks(first, last, int(weekday(first + DAY if labelled_by_end else first)))
        months = np.arange(first.astype("M8[M]"), last.astype("M8[M]") + np.timedelta64(2, "M"))
        return cls(unit, months.astype("M8[D]"))

    @property
    def starts(self) -> Days:
        return self.edges[:-1]

    @property
    def ends(self) -> Days:
        return self.edges[1:] - DAY

    @property
    def week_start(self) -> np.datetime64:
        """The first day of some week. The first and the last may be cut short."""
        return np.datetime64(self.edges[min(1, len(self) - 1)])

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.edges).astype(np.int64)

    def index(self, days: Days) -> NDArray[np.int32]:
        """Return the number of the period that holds each day, or -1."""
        by_day = np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)
        offsets = days.view(np.int64) - (self.edges[0].astype(np.int64) - 1)
        return np.pad(by_day, 1, constant_values=-1).take(offsets, mode="clip")


@dataclass(frozen=True, eq=False)
class WeekParts:
    """Every overlap of a source's periods with the weeks: `days[i]` of `period[i]` lie in `week[i]`."""

    periods: Periods
    weeks: Periods
    period: NDArray[np.int32]
    week: NDArray[np.int32]
    days: NDArray[np.int64]

    @classmethod
    def between(cls, periods: Periods, weeks: Periods) -> "WeekParts":
        cuts = np.union1d(periods.edges, weeks.edges)
        period, week = periods.index(cuts[:-1]), weeks.index(cuts[:-1])
        both = (period >= 0) & (week >= 0)
        return cls(periods, weeks, period[both], week[both], np.diff(cuts).astype(np.int64)[both])

    @property
    def of_period(self) -> Floats:
        """Each overlap's share of its period."""
        return self.days / self.periods.lengths[self.period]

    def carried_on(self) -> "WeekParts":
        """Return the overlaps as if the last period were repeated through all the days after it."""
        days = ((self.weeks.ends - self.periods.ends[-1]) // DAY).clip(0, 7)
        later = np.flatnonzero(days)
        return replace(
            self,
            period=np.append(self.period, np.full(len(later), len(self.periods) - 1, np.int32)),
            week=np.append(self.week, later),
            days=np.append(self.days, days[later]),
        )

    def weeks_touching(self, periods: Mask) -> Mask:
        """Return for each week whether any of these periods lies in it, wholly or in part."""
        return np.bincount(self.week, periods[self.period], len(self.weeks)) > 0

    def share_within(self, weeks: Mask) -> Floats:
        """Return for each period the share of its days that lie in these weeks."""
        days = np.bincount(self.period, self.days * weeks[self.week], len(self.periods))
        return np.asarray(days / self.periods.lengths)


def find_periods(table: Table, source: Source, days: Days, used: Mask) -> tuple[Periods, list[str]]:
    """Return a source's periods, from the spacing of its dates unless it states them, and any notice."""
    distinct = distinct_days(days if used.all() else days[used])
    unit = source.period or _unit(distinct)
    if unit is None:
        raise InputError(
            f'{table.name}, column "{source.date}": the dates are always several weeks apart. Set period: '
            "week or "
            "period: day if each row is that long. Periods of two, "
            "four or five weeks must be split into weeks."
        )
    usual = int(np.bincount(weekday(distinct)).argmax())
    if unit == "week" and (weekday(distinct) != usual).any():
        row = int(np.argmax(used & (weekday(days) != usual)))
        raise InputError(
            f"{table.place(row, source.date)}: {days[row]} is a {weekday_name(days[row])}, "
            f"but the other weeks are dated on {calendar.day_name[usual]}s. Correct the date, or set period: "
            "day if each row is one day."
        )
    stated = source.week_label if "week_label" in source.model_fields_set else None
    by_end, notices = dated_by_end(table.name, source.date, stated) if unit == "week" else (False, [])
    return Periods.around(distinct, unit, by_end), notices


def _unit(distinct: Days) -> Period | None:
    gaps = np.diff(distinct).astype(np.int64)
    per_weekday = np.bincount(weekday(distinct))
    if per_weekday.max() == len(distinct):
        return None if len(gaps) > 1 and gaps.min() > 7 else "week"
    if gaps.min() >= 25 and np.median(gaps) <= 35:
        return "month"
    nearly_weekly = np.mean(gaps == 7) >= 0.5 or np.count_nonzero(per_weekday) <= 2
    return "week" if nearly_weekly and len(distinct) >= 5 else "day"
