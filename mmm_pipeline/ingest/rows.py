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
from ..tables import Column, Parsed, Table, fold, parse_dates, parse_numbers
from ..tables.table import Mask
from .columns import value_columns
from .non_data import date_problems, read_amounts, source_totals, unit_row, unplaced_data
from .patterns import matching
from .periods import Days, Periods, find_periods
from .spans import find_spans, settle_spans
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

    @property
    def is_constant(self) -> bool:
        return len(self.names) == 1 and not self.codes.any()

    @classmethod
    def constant(cls, name: str, length: int) -> "Labels":
        return cls((name,), np.broadcast_to(np.int32(0), length))

    @classmethod
    def of(cls, column: Column, among: Mask, renamed: Mapping[str, str]) -> "Labels":
        """Return the column's values in these rows. Spellings that differ in case, spacing or a full stop are one."""
        new_names = {fold(old): new for old, new in renamed.items()}
        texts = [new_names.get(fold(text), text) for text in column.texts]
        counts = np.bincount(column.codes if among.all() else column.codes[among], minlength=len(texts))
        spellings: dict[str, dict[str, int]] = {}
        for text, count in zip(texts, counts, strict=True):
            if text and count:
                seen = spellings.setdefault(_key(text), {})
                seen[text] = seen.get(text, 0) + count
        position = {key: index for index, key in enumerate(sorted(spellings))}
        names = tuple(max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in position)
        return cls(names, np.array([position.get(_key(text), -1) for text in texts], np.int32)[column.codes])


def _key(label: str) -> str:
    return fold(label).removesuffix(".")


@dataclass(eq=False)
class SourceRows:
    """Each step of reading a source marks the rows that it sets aside in `fate`, and says so in `notices`.

    units: by column, the text in a row of units below the header.
    """

    source: Source
    table: Table
    day: Days
    fate: NDArray[np.int8]
    periods: Periods
    period: NDArray[np.int32]
    geo: Labels
    units: Mapping[str, str]
    notices: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def used(self) -> Mask:
        return np.asarray(self.fate == np.int8(Fate.USED))

    @property
    def not_yet(self) -> Mask:
        return np.asarray(self.fate == np.int8(Fate.AFTER_AS_OF))

    def set_aside(self, rows: Mask, fate: Fate) -> None:
        self.fate[rows & self.used] = fate

    def hide_after(self, as_of: date | None) -> None:
        """Leaves out the days, weeks or months that were not over by `as_of`."""
        if as_of:
            self.set_aside((self.periods.ends > np.datetime64(as_of))[self.period], Fate.AFTER_AS_OF)

    def hide_unfinished(self, today: date) -> None:
        """Leaves out the days, weeks or months that are still running, or have not begun."""
        unfinished = self.periods.ends >= np.datetime64(today)
        if unfinished.any() and (hidden := self.used & unfinished[self.period]).any():
            self.set_aside(hidden, Fate.AFTER_AS_OF)
            first = self.periods.starts[self.period[hidden].min()]
            self.notices.append(
                f"{self.name}: the {self.periods.unit} of {first} is not over, so rows from then on are left out."
            )

    def numbers(self, column: str) -> Floats:
        """Return the column's numbers, with NaN for a blank. Only the rows that count have to be readable."""
        parsed = parse_numbers(self.table, column, decimal=self.source.decimal)
        if problems := parsed.problems(self.used):
            raise InputError(*problems)
        return parsed.values


def read_rows(table: Table, source: Source) -> SourceRows:
    [dates] = parse_dates(table, source.date, date_format=source.date_format)
    dated, amounts = ~np.isnat(dates.values), list(read_amounts(table, source).values())
    if not dated.any():
        raise InputError(*date_problems(dates, ~dated))
    units, day = unit_row(table, dated), dates.values
    if not dated.all():
        table, day, amounts = table.take(dated), day[dated], [each[dated] for each in amounts]
    if not (selected := selected_rows(table, source, day)).any():
        raise InputError(f"{table.name}: no row is left. Check the source's where, where_not, start and end.")
    totals = source_totals(table, source, amounts, day, selected)
    left_out = [*_undated_rows(dates, source, totals), *table.rows[totals & selected]]
    notices = [f"{table.name}: left out as totals or notes: row {listing(left_out)}."] if left_out else []
    fate = ~selected * np.int8(Fate.FILTERED)
    fate[totals & selected] = Fate.TOTAL_ROWS
    periods, remarks = _periods(table, source, day, fate)
    geos = _geos(table, source, fate == np.int8(Fate.USED))
    return SourceRows(source, table, day, fate, periods, periods.index(day), geos, units, notices + remarks)


def _undated_rows(dates: Parsed, source: Source, totals: Mask) -> list[int]:
    """Return the numbers of the undated rows. One that is neither a total nor a note is refused."""
    table, dated = dates.table, ~np.isnat(dates.values)
    if dated.all():
        return []
    counted = dated.copy()
    counted[dated] = ~totals
    columns = value_columns(table, source)
    numbers = [parse_numbers(table, name, decimal=source.decimal).values for name in columns]
    if (lost := unplaced_data(table, dated, counted, numbers)).any():
        raise InputError(*date_problems(dates, lost))
    return list(table.rows[~dated])


def _periods(table: Table, source: Source, day: Days, fate: NDArray[np.int8]) -> tuple[Periods, list[str]]:
    """Return the periods and any notice. The part of a week that another file has whole is marked in `fate`."""
    used = fate == np.int8(Fate.USED)
    if (spans := find_spans(table, source, day, used)) is None:
        return find_periods(table, source, day, used)
    periods, replaced = settle_spans(table, spans, used)
    fate[replaced] = Fate.SUPERSEDED
    return periods, []


def selected_rows(table: Table, source: Source, day: Days) -> Mask:
    """Return the rows that the source's `where`, `where_not`, `start` and `end` leave."""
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
