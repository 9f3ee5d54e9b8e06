"""Days, weeks and months, and how they fall into the modelled weeks."""

import calendar
from dataclasses import dataclass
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
    """Monday is 0."""
    return np.asarray((days.astype(np.int64) + 3) % 7)


def weekday_name(day: np.datetime64) -> str:
    return calendar.day_name[int(weekday(day))]


def distinct_days(days: Days) -> Days:
    """Sorted. Dates are parsed from 1970 on, so their numbers can be counted directly."""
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
        """The weeks that touch the days from `first` to `last`."""
        start = first - (int(weekday(first)) - first_weekday) % 7 * DAY
        return cls("week", np.arange(start, last + WEEK + DAY, WEEK))

    @classmethod
    def around(cls, days: Days, unit: Period, labelled_by_end: bool) -> "Periods":
        """The periods from the one that the first of `days` labels to the one that the last does."""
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
        """The period that holds each day, or -1."""
        by_day = np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)
        offsets = days.view(np.int64) - (self.edges[0].astype(np.int64) - 1)
        return np.pad(by_day, 1, constant_values=-1).take(offsets, mode="clip")


@dataclass(frozen=True, eq=False)
class Rollup:
    """Every overlap of a source's periods with the weeks: `days[i]` of `period[i]` lie in `week[i]`."""

    periods: Periods
    weeks: Periods
    period: NDArray[np.int32]
    week: NDArray[np.int32]
    days: NDArray[np.int64]

    @classmethod
    def between(cls, periods: Periods, weeks: Periods) -> "Rollup":
        cuts = np.union1d(periods.edges, weeks.edges)
        period, week = periods.index(cuts[:-1]), weeks.index(cuts[:-1])
        both = (period >= 0) & (week >= 0)
        return cls(periods, weeks, period[both], week[both], np.diff(cuts).astype(np.int64)[both])

    def total(self, values: Floats) -> Floats:
        """(period, geo) to (week, geo). A value is spread evenly over its days, and NaN adds nothing."""
        return self._add(np.nan_to_num(values), self.days / self.periods.lengths[self.period])

    def mean(self, values: Floats) -> Floats:
        """(period, geo) to (week, geo), over the days that have a value."""
        with np.errstate(invalid="ignore"):
            return self._add(np.nan_to_num(values), self.days / 7) / self._add(
                ~np.isnan(values), self.days / 7
            )

    def share_within(self, weeks: Mask) -> Floats:
        """Per period, the share of its days that lie in these weeks."""
        days = np.bincount(self.period, self.days * weeks[self.week], len(self.periods))
        return np.asarray(days / self.periods.lengths)

    def _add(self, values: Floats | Mask, weights: Floats) -> Floats:
        weekly = np.zeros((len(self.weeks), values.shape[1]))
        np.add.at(weekly, self.week, values[self.period] * weights[:, None])
        return weekly


def find_periods(table: Table, source: Source, days: Days, used: Mask) -> tuple[Periods, list[str]]:
    """The periods of a source, from the spacing of its dates unless it states them, and any notice."""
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
