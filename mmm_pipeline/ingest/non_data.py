"""Rows that are not data: totals, units and footnotes. Every file of figures is cleared of them here."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import reduce

import numpy as np

from ..config.sources import Source, SpendSource
from ..errors import InputError
from ..panel import Floats
from ..tables import MISSING, Parsed, Table, fold, parse_numbers
from ..tables.table import SHOWN_PROBLEMS, Mask
from ..tables.vocabulary import AVERAGE, TOTAL, is_called_total, mentions
from .columns import amount_columns, value_columns
from .label_columns import is_remark
from .periods import Days
from .totals import Entries, find_totals, near_totals


def entries_of(
    table: Table, amounts: Sequence[Floats], day: Days, values: Collection[str], names: Mapping[str, set[str]]
) -> Entries:
    """Return the rows for the search for totals. Labels are all but `values`, and remarks that name no total."""
    labels = {
        name: column
        for name, column in table.cells.items()
        if name not in values and (not is_remark(name) or any(map(is_called_total, column.texts[:1000])))
    }
    filled = [np.nan_to_num(column) if np.isnan(column).any() else column for column in amounts]
    amount = reduce(np.add, filled) if filled else np.zeros(len(table))
    return Entries(amount, day, table.file_of, labels, names)


def source_totals(table: Table, source: Source, amounts: Sequence[Floats], day: Days, used: Mask) -> Mask:
    """Return the dated rows that are totals, including totals of rows that the source's filters leave out."""
    if source.total_rows == "keep":
        return np.zeros(len(table), bool)
    values = [*value_columns(table, source), table.find(source.date) or ""]
    entries = entries_of(table, amounts, day, values, _named_labels(table, source))
    totals = find_totals(entries, np.ones(len(table), bool))
    if not used.all():
        totals |= find_totals(entries, used & ~totals)
    rest = used & ~totals
    doubtful = rest & entries.called_total | near_totals(entries, rest)
    if not (rest & ~doubtful).any():
        return totals & (rest.any() or ~used)  # The source is made of totals, or its filters ask for them.
    if doubtful.any() and source.total_rows != "drop":
        raise InputError(
            f"{table.place(int(doubtful.argmax()))}: this row looks like a total, but such rows do not add "
            "up the others. Set total_rows: drop if they are totals, or total_rows: keep if they are data."
        )
    return totals | doubtful


def _named_labels(table: Table, source: Source) -> dict[str, set[str]]:
    named = {column: list(patterns) for column, patterns in source.where.items()}
    if isinstance(source, SpendSource) and source.channel_column:
        rules = (source.channels | source.organic).values()
        named.setdefault(source.channel_column, []).extend(rule.match for own in rules for rule in own)
    return {table.find(column) or column: set(map(fold, names)) for column, names in named.items()}


def unplaced_data(table: Table, placed: Mask, counted: Mask, numbers: Sequence[Floats]) -> Mask:
    """Return the rows that lack a place, such as a date, and whose figures would be lost with them.

    The others hold no figures, are captioned as a summary or a note, or add up the `counted` rows.
    """
    figures = np.nan_to_num(numbers)
    stray = ~placed & figures.any(axis=0)
    for column in table.cells.values():
        # A label that counted rows have too, such as Total video, is a name.
        unseen = np.setdiff1d(column.codes[stray], column.codes[counted])
        captions = [code for code in unseen if _is_caption(column.texts[code])]
        stray &= ~np.isin(column.codes, captions)
    for file in np.unique(table.file_of[stray]):
        own = table.file_of == file
        if (own & counted).sum() < 2:
            continue
        sums = figures[:, own & counted].sum(axis=1, keepdims=True)
        stray[own] &= ~_agree(figures[:, own], sums)
        subtotals = figures[:, own & stray].sum(axis=1, keepdims=True)
        if 2 * (own & stray).sum() <= (own & counted).sum() and _agree(subtotals, sums).all():
            stray[own] = False
    return stray


def _is_caption(text: str) -> bool:
    first, last = text.partition(" ")[0], text.rpartition(" ")[2]
    is_summary = any(mentions(f"^({TOTAL}|{AVERAGE})$", word) for word in (first, last))
    return is_summary or is_called_total(text) or text.endswith(":")


def _agree(figures: Floats, sums: Floats) -> Mask:
    """Return the rows that equal the sums in half of their columns. A total row averages prices and rates."""
    equal = np.isclose(figures, sums, rtol=1e-3) & (sums != 0)
    return np.asarray(2 * equal.sum(axis=0) >= (figures != 0).sum(axis=0))


def unit_row(table: Table, placed: Mask) -> dict[str, str]:
    """Return, by column, the text of a row between the header and the data, such as `EUR` or `£000`."""
    if placed[0]:
        return {}
    return {name: column[0] for name, column in table.cells.items() if not re.search("[1-9]", column[0])}


def date_problems(dates: Parsed, lost: Mask) -> list[str]:
    blank = np.flatnonzero(lost & ~dates.unreadable)[:SHOWN_PROBLEMS]
    advice = "the date is blank. Fill it in, or remove the row."
    return [*dates.problems(lost), *(f"{dates.table.place(row, dates.name)}: {advice}" for row in blank)]


def read_amounts(table: Table, source: Source) -> dict[str, Floats]:
    """Return the figures of the columns that a total would add up."""
    columns = amount_columns(table, source)
    return {name: parse_numbers(table, name, decimal=source.decimal).values for name in columns}


def may_hide_totals(table: Table, source: Source) -> bool:
    """Whether a row lacks a label, as one does that is called a total in a column that was not loaded."""
    values = value_columns(table, source)
    labels = (column for name, column in table.cells.items() if name not in values)
    return any(text.casefold() in MISSING for column in labels for text in column.texts)
