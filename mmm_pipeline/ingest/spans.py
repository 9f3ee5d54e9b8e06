"""Rows that state both their first and last day, and so show a week or a month that is cut short."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..config.sources import Period, Source
from ..errors import InputError
from ..tables import Table, holds_dates, parse_dates
from ..tables.table import Mask
from .periods import DAY, Days, Periods, distinct_days, weekday


@dataclass(frozen=True, eq=False)
class Spans:
    """Each row's first and last day, and whether that is a whole week or month."""

    unit: Period
    first: Days
    last: Days
    is_whole: Mask


def find_spans(table: Table, source: Source, day: Days, used: Mask) -> Spans | None:
    """Return the rows' spans, if some column of dates or ranges gives the other end of most rows' periods."""
    gaps = np.diff(distinct_days(day if used.all() else day[used])).astype(int)
    if source.period == "day" or not gaps.size or np.median(gaps) == 1:
        return None
    head = table.take(np.flatnonzero(used)[:50])
    for name in head.cells:
        is_own = name == table.find(source.date)
        if not is_own and not holds_dates(head, name):
            continue
        date_format = source.date_format if is_own else None
        other = parse_dates(table, name, date_format=date_format, range_end=True)[0].values
        first, last = np.fmin(day, other), np.fmax(day, other)
        month = first.astype("M8[M]")
        is_month = (first == month) & (last + DAY == month + np.timedelta64(1, "M"))
        found = [Spans("week", first, last, last - first == 6 * DAY), Spans("month", first, last, is_month)]
        for spans in found:
            if spans.is_whole[used].mean() >= 0.5 and not np.isnat(other[used]).any():
                return spans
    return None


def settle_spans(table: Table, spans: Spans, used: Mask) -> tuple[Periods, Mask]:
    """Return the periods, cut to the days that the rows cover, and the short rows that another file has whole."""
    first, last = spans.first[used].min(), spans.last[used].max()
    if spans.unit == "week":
        periods = Periods.weeks(first, last, int(np.bincount(weekday(spans.first[used])).argmax()))
    else:
        periods = Periods.around(np.array([first, last]), "month", labelled_by_end=False)
    period = periods.index(spans.first)
    if (across := used & (period != periods.index(spans.last))).any():
        row = int(across.argmax())
        raise InputError(
            f"{table.place(row)}: it covers {spans.first[row]} to {spans.last[row]}, and the other rows one "
            f"{periods.unit} each. Correct its dates or split it, or remove it if it is a total."
        )
    whole, short = used & spans.is_whole, used & ~spans.is_whole
    in_file = period.astype(np.int64) << 16 | table.file_of
    replaced = short & np.isin(period, period[whole]) & ~np.isin(in_file, in_file[whole])
    edges = periods.edges.copy()
    edges[0], edges[-1] = first, last + DAY
    periods = Periods(periods.unit, edges)
    for index in np.setdiff1d(period[short], period[whole]):
        _check_pieces(table, spans, short & (period == index), periods, index)
    return periods, replaced


def _check_pieces(table: Table, spans: Spans, rows: Mask, periods: Periods, index: int) -> None:
    """Refuse the pieces of a week that monthly exports split, if a day is lost or counted twice."""
    pieces = pd.Series(spans.last[rows]).groupby(spans.first[rows]).max()
    starts, ends = pieces.index.to_numpy("M8[D]"), pieces.to_numpy("M8[D]")
    if not np.array_equal([*starts, periods.edges[index + 1]], [periods.edges[index], *(ends + DAY)]):
        covered = " and ".join(f"{start} to {end}" for start, end in zip(starts, ends, strict=True))
        raise InputError(
            f"{table.place(int(rows.argmax()))}: the rows for the {periods.unit} of {periods.starts[index]} "
            f"cover {covered}. Export that {periods.unit} again, whole."
        )
