"""A source's rows: the date and geo of each, and whether it counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ..config.sources import Source
from ..errors import InputError, suggest
from ..panel import NATIONAL, Floats
from ..tables import Column, Table, fold, parse_dates, parse_numbers
from ..tables.table import Mask
from .files import value_columns
from .patterns import matching
from .periods import Days, Periods, find_periods
from .totals import drop_undated, find_subtotals
from .wording import counted, listing


class Fate(IntEnum):
    USED = 0
    TOTAL_ROWS = 1
    FILTERED = 2
    SUPERSEDED = 3
    REPEATED = 4
    UNMAPPED = 5
    AFTER_AS_OF = 6


@dataclass(frozen=True, eq=False)
class Labels:
    """A name for each row, as its position in `names`, or -1 for none."""

    names: tuple[str, ...]
    codes: NDArray[np.int32]

    @classmethod
    def constant(cls, name: str, length: int) -> "Labels":
        return cls((name,), np.broadcast_to(np.int32(0), length))

    @classmethod
    def of(cls, column: Column, among: Mask, renamed: Mapping[str, str]) -> "Labels":
        """The column's values in these rows. Spellings that differ only in case or spacing are one name."""
        new_names = {fold(old): new for old, new in renamed.items()}
        texts = [new_names.get(fold(text), text) for text in column.texts]
        counts = np.bincount(column.codes if among.all() else column.codes[among], minlength=len(texts))
        spellings: dict[str, dict[str, int]] = {}
        for text, count in zip(texts, counts, strict=True):
            if text and count:
                seen = spellings.setdefault(fold(text), {})
                seen[text] = seen.get(text, 0) + count
        position = {key: index for index, key in enumerate(sorted(spellings))}
        names = tuple(max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in position)
        return cls(names, np.array([position.get(fold(text), -1) for text in texts], np.int32)[column.codes])


@dataclass(eq=False)
class Rows:
    """Each step of reading a source marks the rows that it sets aside in `fate`, and says so in `notices`."""

    source: Source
    table: Table
    day: Days
    fate: NDArray[np.int8]
    periods: Periods
    period: NDArray[np.int32]
    geo: Labels
    notices: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def used(self) -> Mask:
        return np.asarray(self.fate == np.int8(Fate.USED))

    def set_aside(self, rows: Mask, fate: Fate) -> None:
        self.fate[rows & self.used] = fate

    def hide_after(self, as_of: date | None) -> None:
        """Leaves out the days, weeks or months that were not over by `as_of`."""
        if as_of:
            self.set_aside((self.periods.ends > np.datetime64(as_of))[self.period], Fate.AFTER_AS_OF)

    def numbers(self, column: str) -> Floats:
        """NaN for a blank. Only the rows that count have to be readable."""
        parsed = parse_numbers(self.table, column, decimal=self.source.decimal)
        if problems := parsed.problems(self.used):
            raise InputError(*problems)
        return parsed.values


def read_rows(table: Table, source: Source) -> Rows:
    values = value_columns(table, source)
    [dates] = parse_dates(table, source.date, date_format=source.date_format)
    table, day, notices = drop_undated(dates, source, values)
    fate = ~_selected(table, source, day) * np.int8(Fate.FILTERED)
    if filtered := np.count_nonzero(fate):
        notices.append(f"{table.name}: the source's filters leave out {counted(filtered, 'row')}.")
    if filtered == len(table):
        raise InputError(f"{table.name}: no row is left. Check the source's where, where_not, start and end.")
    used = ~fate.astype(bool)
    subtotals = find_subtotals(table, source, values, day, used)
    if subtotals.any():
        fate[subtotals] = Fate.TOTAL_ROWS
        notices.append(f"{table.name}: left out as totals: row {listing(table.rows[subtotals])}.")
    used &= ~subtotals
    periods, remarks = find_periods(table, source, day, used)
    notices += remarks
    return Rows(source, table, day, fate, periods, periods.index(day), _geos(table, source, used), notices)


def _selected(table: Table, source: Source, day: Days) -> Mask:
    selected = between(day, source.start, source.end)
    for name, patterns in source.where.items():
        found = _rows_matching(table.column(name), patterns)
        if not found.any():
            advice = suggest(patterns[0] if patterns else "", table.column(name).texts[:1000])
            raise InputError(f'{table.name}: no value of column "{name}" matches where. {advice}')
        selected &= found
    for name, patterns in source.where_not.items():
        selected &= ~_rows_matching(table.column(name), patterns)
    return selected


def between(day: Days, start: date | None, end: date | None) -> Mask:
    within = np.ones(len(day), bool)
    if start:
        within &= day >= np.datetime64(start)
    if end:
        within &= day <= np.datetime64(end)
    return within


def _rows_matching(column: Column, patterns: Sequence[str]) -> Mask:
    folded = [fold(text) for text in column.texts]
    found = np.zeros(len(folded), bool)
    for pattern in patterns:
        found |= matching(pattern, folded)
    return found[column.codes]


def _geos(table: Table, source: Source, used: Mask) -> Labels:
    if not source.geo:
        return Labels.constant(NATIONAL, len(table))
    geos = Labels.of(table.column(source.geo), used, source.geo_names)
    if (blank := used & (geos.codes < 0)).any():
        raise InputError(
            f"{table.place(int(blank.argmax()), source.geo)}: the geo is blank, "
            f"as in {counted(blank.sum(), 'row')} "
            'in all. Fill it in, or name it with geo_names: {"": NAME}.'
        )
    return geos
