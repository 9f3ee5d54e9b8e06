"""Rows that are not data: totals, units and footnotes."""

from collections.abc import Sequence

import numpy as np

from ..config.sources import Source
from ..errors import InputError
from ..tables import MISSING, Parsed, Table, parse_numbers
from ..tables.table import SHOWN_PROBLEMS, Mask
from .files import value_columns
from .periods import Days, distinct_days
from .wording import listing

_WORDS = r"(grand |sub-?)?totals?|sum|summe|gesamt\pL*|totaal|totale|totaux|合計|合计|итого"
_TOTAL = rf"^({_WORDS})( ?(:| [-–] ).*)?$"
_SUMMARY = rf"(^|\PL)({_WORDS}|average|mean)($|\PL)"


def drop_undated(dates: Parsed, source: Source, values: Sequence[str]) -> tuple[Table, Days, list[str]]:
    """A row without a date may be a total or hold no numbers. Any other would be lost money, so it is refused."""
    table, undated = dates.table, np.isnat(dates.values)
    if not undated.any():
        return table, dates.values, []
    numbers = np.array([parse_numbers(table, name, decimal=source.decimal).values for name in values])
    sums = np.nansum(numbers[:, ~undated], axis=1, keepdims=True)
    adds_up = np.isclose(numbers, sums, rtol=1e-3) & (sums != 0)
    is_total = table.column(source.date).matches(_SUMMARY) | _labelled(table, values)
    is_total |= (adds_up.sum(axis=0) * 2 >= (~np.isnan(numbers)).sum(axis=0)) & (undated.sum() <= 3)
    lost = undated & ~is_total & np.nan_to_num(numbers).any(axis=0)
    if undated.all() or lost.any():
        lost |= undated.all()
        blank = np.flatnonzero(lost & ~dates.unreadable)[:SHOWN_PROBLEMS]
        raise InputError(
            *dates.problems(lost),
            *(
                f"{table.place(row, source.date)}: the date is blank. Fill it in, or remove the row."
                for row in blank
            ),
        )
    notice = f"{table.name}: left out as totals or notes: row {listing(table.rows[undated])}."
    return table.take(~undated), dates.values[~undated], [notice]


def find_subtotals(table: Table, source: Source, values: Sequence[str], day: Days, used: Mask) -> Mask:
    """Dated rows that are called Total and add up the other rows of their dates."""
    labelled = used & _labelled(table, values)
    if source.total_rows == "keep" or not labelled.any() or not (used & ~labelled).any():
        return np.zeros(len(table), bool)
    if source.total_rows == "drop" or not values:
        return labelled
    amounts = np.nan_to_num(parse_numbers(table, values[0], decimal=source.decimal).values)
    others = used & ~labelled
    same_dates = amounts[others & np.isin(day, distinct_days(day[labelled]))].sum()
    # Exports may total the same rows more than once, by account and by campaign type for example.
    times = amounts[labelled].sum() / same_dates if same_dates else 0
    is_grand_total = np.isclose(amounts[labelled].sum(), amounts[others].sum(), rtol=0.005)
    if is_grand_total or (times > 0.5 and np.isclose(times, round(times), rtol=0.005)):
        return labelled
    raise InputError(
        f"{table.place(int(labelled.argmax()))}: this row is called a total, but such rows do not add up the "
        "others. Set total_rows: drop if they are totals, or total_rows: keep if that is a name."
    )


def may_hide_totals(table: Table, source: Source) -> bool:
    """Whether a row lacks a label, as one does that is called a total in a column that was not loaded."""
    values = value_columns(table, source)
    labels = (column for name, column in table.cells.items() if name not in values)
    return any(text.casefold() in MISSING for column in labels for text in column.texts)


def _labelled(table: Table, values: Sequence[str]) -> Mask:
    labelled = np.zeros(len(table), bool)
    for name, column in table.cells.items():
        if name not in values:
            labelled |= column.matches(_TOTAL)
    return labelled
