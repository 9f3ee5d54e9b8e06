"""Rows that add up other rows. Arithmetic decides, and a label only says how much proof is needed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..panel import Floats
from ..tables import MISSING, Column, fold
from ..tables.table import Mask, file_slices
from ..tables.vocabulary import ALL, TOTAL, is_called_total, only, plain
from .periods import Days
from .sums import find_sums

_TIMES = (1, 2, 3, 4)  # An export may total the same rows by account, by campaign type and so on.
_LEAST_VALUES = 8
_LARGEST_LABELS = 60
SEARCHED_ROWS = 200_000
_MAY_HINT = (
    r"tota|sum|gesamt|razem|yhteens|alt$|toplam|^(al|to|tut|over|comb|nati|mul|vari|mix)|[^ -~]|^.{0,4}$"
)


@dataclass(frozen=True, eq=False)
class Entries:
    """Dated rows, as far as totals need them. Each file is judged alone, since the files of a glob overlap.

    amount: each row's money, with 0 for a blank.
    labels: the columns that say what a row is about.
    names: by column, the folded labels that the settings name, which arithmetic alone never makes totals.
    """

    amount: Floats
    day: Days
    file: NDArray[np.int16]
    labels: Mapping[str, Column]
    names: Mapping[str, Collection[str]]

    @cached_property
    def cell(self) -> NDArray[np.intp]:
        """Numbers the pairs of a file and a date."""
        days = self.day.view(np.int64)
        if not self.file.any():
            return np.asarray(days - days.min())
        return np.asarray(pd.factorize(days + (self.file.astype(np.int64) << 32))[0])

    @cached_property
    def called_total(self) -> Mask:
        return self._any_label("total")

    @cached_property
    def hinted(self) -> list[Mask]:
        """Rows called `All` or `Total video`, and for each column, rows with a blank there and no other name."""
        blanks = [
            rows for name in self.labels if (rows := self._hint(name, "blank")).any() and not rows.all()
        ]
        return [self._any_label("all"), *(rows & ~self._has_own_name(rows) for rows in blanks)]

    @cached_property
    def _hints(self) -> dict[str, NDArray[np.str_]]:
        return {name: _hints(column) for name, column in self.labels.items()}

    def _hint(self, name: str, hint: str) -> Mask:
        found = self._hints[name] == hint
        return np.asarray(found[self.labels[name].codes]) if found.any() else np.zeros(len(self.day), bool)

    def _any_label(self, hint: str) -> Mask:
        found = np.zeros(len(self.day), bool)
        for name in self.labels:
            if hint in self._hints[name]:
                found |= self._hint(name, hint)
        return found

    def _has_own_name(self, rows: Mask) -> Mask:
        """Return the rows that have a name that no row outside `rows` has, as a campaign without ad groups does."""
        own = np.zeros(len(rows), bool)
        for name, column in self.labels.items():
            unshared = np.bincount(column.codes[~rows], minlength=len(column.distinct)) == 0
            for code in np.flatnonzero(unshared):
                unshared[code] = not self._hints[name][code] and any(map(str.isalpha, column.texts[code]))
            own |= unshared[column.codes]
        return own

    def sums(self, by: NDArray[np.integer], rows: Mask) -> Floats:
        return np.asarray(np.bincount(by[rows], self.amount[rows], int(by.max()) + 1))


def find_totals(entries: Entries, among: Mask) -> Mask:
    """Return the rows that add up others of `among`. One level of totals can hide another, so it searches again."""
    rest = among.copy()
    while rest.any():
        found = next((rows for rows in _searches(entries, rest) if rows.any()), None)
        if found is None:
            break
        rest &= ~found
    return among & ~rest


def near_totals(entries: Entries, among: Mask) -> Mask:
    """Return nameless rows a little above the rest of their file or dates, like a total that counts deleted ads."""
    found = np.zeros(len(among), bool)
    for nameless in (rows for hinted in entries.hinted if (rows := among & hinted).any()):
        rest = entries.sums(entries.file, among)[entries.file] - entries.amount
        count = np.bincount(entries.file, among & (entries.amount != 0))[entries.file]
        found |= nameless & (count > 12) & (entries.amount > 0.8 * rest)
        cell, others = entries.cell, among & ~nameless
        total, parts = entries.sums(cell, nameless), entries.sums(cell, others)
        is_near = (0.99 * parts <= total) & (total <= 1.2 * parts) & (np.bincount(cell, others) > 1)
        if len(np.unique(total)) > _LEAST_VALUES and is_near[total != 0].mean() >= 0.9:
            found |= nameless
    return found


def _searches(entries: Entries, rows: Mask) -> Iterator[Mask]:
    called = rows & entries.called_total
    yield _called_totals(entries, called, rows & ~called)
    for hinted in entries.hinted:
        yield _hinted_totals(entries, rows & hinted, rows & ~hinted)
    yield _grand_totals(entries, rows)
    searched = _some_dates(entries, rows)
    for name in entries.labels:
        yield rows & _summing_labels(entries, name, searched)


def _hints(column: Column) -> NDArray[np.str_]:
    """Return what each distinct label suggests: "blank", "total", "all" or nothing."""
    hints = np.full(len(column.distinct), "", "U5")
    distinct = Column(column.distinct, np.arange(len(hints), dtype=np.int32), column.stored)
    for code in np.flatnonzero(distinct.matches(_MAY_HINT)):
        text = column.texts[code]
        first, *_, last = 2 * plain(text).split() or ["", ""]
        if text.casefold() in MISSING and text != "NA":  # North America, or Namibia.
            hints[code] = "blank"
        elif is_called_total(text):
            hints[code] = "total"
        elif only(f"{ALL}|{TOTAL}", first) or only(TOTAL, last):
            hints[code] = "all"
    return hints


def _is_multiple(total: Floats, parts: Floats, rows: NDArray[np.number], tolerance: float) -> Mask:
    """Return where the total is a whole multiple of the parts, which each of its `rows` can count once."""
    found = [np.isclose(total, times * parts, tolerance, 0.02) & (times <= rows) for times in _TIMES]
    return np.asarray(np.any(found, axis=0))


def _called_totals(entries: Entries, called: Mask, others: Mask) -> Mask:
    """Return the rows called a total that roughly add up their file or dates. Totals count removed campaigns."""
    if not called.any() or not others.any():
        return np.zeros(len(called), bool)
    file = entries.file
    total, whole = entries.sums(file, called), entries.sums(file, others)
    same_dates = entries.sums(file, others & np.isin(entries.cell, entries.cell[called]))
    count = np.bincount(file, called)
    agrees = _is_multiple(total, whole, count, 0.005) | _is_multiple(total, same_dates, count, 0.005)
    return np.asarray(called & agrees[file])


def _hinted_totals(entries: Entries, hinted: Mask, others: Mask) -> Mask:
    """Return the hinted rows if they add up each of their dates, or are a few rows that add up their file."""
    if not hinted.any() or not others.any():
        return np.zeros(len(hinted), bool)
    if others.sum() < 2 * hinted.sum() and len(np.unique(entries.amount[hinted])) < _LEAST_VALUES:
        return np.zeros(len(hinted), bool)  # Two campaigns can have the same flat budget.
    file, cell = entries.file, entries.cell
    agrees = _is_multiple(
        entries.sums(cell, hinted), entries.sums(cell, others), np.bincount(cell, hinted), 1e-4
    )
    by_date = np.bincount(file, hinted & ~agrees[cell]) == 0
    total, count = entries.sums(file, hinted), np.bincount(file, hinted)
    are_few = 3 * count <= np.bincount(file, others)
    whole = are_few & _is_multiple(total, entries.sums(file, others), count, 1e-4)
    found = (by_date | whole) & (total != 0)
    # In one of many small files, two rows can agree by chance.
    return np.asarray(hinted & found[file] & (2 * found.sum() >= np.count_nonzero(total)))


def may_have_grand_total(amount: Floats) -> bool:
    """Return whether the largest amount is large enough to be the sum of the others."""
    largest = amount.max()
    return bool(largest > 0 and amount.sum() <= (max(_TIMES) + 2.01) * largest)


def _grand_totals(entries: Entries, rows: Mask) -> Mask:
    """Return the largest rows of a file, under any label, if each equals all the others to the last digit."""
    found = np.zeros(len(rows), bool)
    for own in file_slices(entries.file).values():
        amount = entries.amount[own] if rows[own].all() else np.where(rows[own], entries.amount[own], 0)
        if not may_have_grand_total(amount):
            continue
        largest = amount.max()
        is_part = (amount != 0) & (amount != largest)
        parts = amount[is_part]
        rounding = (1 if largest.is_integer() else 0.01) * np.sqrt(len(parts))
        # The other rows come to twice as much while each date's total is still among them.
        adds_up = np.abs(parts.sum() / [1, 2] - largest).min() <= min(rounding, 1e-3 * largest)
        # A few round budgets add up by chance, and so do the shares of one date's budget.
        is_telling = len(f"{largest:.2f}".replace(".", "").strip("0")) >= 5 or len(set(parts)) >= 12
        if adds_up and is_telling and len(parts) >= 3 and len(set(entries.day[own][is_part])) > 1:
            found[own] = amount == largest
    return found


def _some_dates(entries: Entries, rows: Mask) -> NDArray[np.intp]:
    """Return the positions of the rows or, in a large file, of those on dates spread over all of it."""
    cells = int(entries.cell.max()) + 1
    return np.flatnonzero(rows & (np.arange(cells) % date_step(len(rows), cells) == 0)[entries.cell])


def date_step(rows: int, dates: int) -> int:
    """Return how far apart the dates are whose rows are searched for labels that add up others."""
    step = min(rows // SEARCHED_ROWS, dates // _LARGEST_LABELS)
    return step + (step % 7 == 0)  # Weekly dates are seven apart.


def _summing_labels(entries: Entries, name: str, searched: NDArray[np.intp]) -> Mask:
    """Return the rows of any label that equals the sum of several others on every date that it has."""
    column = entries.labels[name]
    codes, amount = column.codes[searched], entries.amount[searched]
    size = np.bincount(codes, np.abs(amount))
    if np.count_nonzero(size) < 3:
        return np.zeros(len(entries.day), bool)
    largest = np.argsort(-size)[:_LARGEST_LABELS]
    position = np.full(len(size), len(largest))  # The smaller labels count as one.
    position[largest] = np.arange(len(largest))
    cell, width = pd.factorize(entries.cell[searched])[0], len(largest) + 1
    series = np.bincount(cell * width + position[codes], amount, (cell.max() + 1) * width).reshape(-1, width)
    sums = find_sums({str(i): values for i, values in enumerate(series.T.astype(float))}, where_present=True)
    totals = [largest[int(i)] for i in sums if int(i) < len(largest)]
    totals = [code for code in totals if fold(column.texts[code]) not in entries.names.get(name, ())]
    return np.isin(column.codes, totals) if totals else np.zeros(len(entries.day), bool)
