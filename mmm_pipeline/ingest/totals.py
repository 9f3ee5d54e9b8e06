"""Rows that are not data: totals, units and footnotes."""

from collections.abc import Callable, Sequence
from functools import partial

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
_PERHAPS_TOTAL = r"^(all|all .+|national|nationwide|overall|total .+|.+ total)$"
_SUMMARY = rf"(^|\PL)({_WORDS}|average|mean)($|\PL)"


def drop_undated(dates: Parsed, source: Source, values: Sequence[str]) -> tuple[Table, Days, list[str]]:
    """An undated row may be a total or hold no numbers. Any other would be lost money, and is refused."""
    table, undated = dates.table, np.isnat(dates.values)
    if not undated.any():
        return table, dates.values, []
    numbers = np.array([parse_numbers(table, name, decimal=source.decimal).values for name in values])
    sums = np.nansum(numbers[:, ~undated], axis=1, keepdims=True)
    adds_up = np.isclose(numbers, sums, rtol=1e-3) & (sums != 0)
    is_total = table.column(source.date).matches(_SUMMARY) | _labelled(table, values, _TOTAL)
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
    none = np.zeros(len(table), bool)
    if source.total_rows == "keep" or not values:
        return none
    amounts = partial(parse_numbers, table, values[0], decimal=source.decimal)
    labelled = used & _labelled(table, values, _TOTAL)
    if not labelled.any():
        # Names such as All or Total Video count as totals only where the sums agree closely.
        perhaps = used & _labelled(table, values, _PERHAPS_TOTAL)
        return perhaps if _add_up(perhaps, used, day, amounts, 1e-4) else none
    if (labelled == used).all():
        return none
    if source.total_rows == "drop" or _add_up(labelled, used, day, amounts, 0.005):
        return labelled
    raise InputError(
        f"{table.place(int(labelled.argmax()))}: this row is called a total, but such rows do not add up the "
        "others. Set total_rows: drop if they are totals, or total_rows: keep if that is a name."
    )


def _add_up(totals: Mask, used: Mask, day: Days, amounts_of: Callable[[], Parsed], tolerance: float) -> bool:
    others = used & ~totals
    if not totals.any() or not others.any():
        return False
    amounts = np.nan_to_num(amounts_of().values)
    same_dates = amounts[others & np.isin(day, distinct_days(day[totals]))].sum()
    # Exports may total the same rows more than once, by account and by campaign type for example.
    expected = [amounts[others].sum(), *(times * same_dates for times in (1, 2, 3))]
    return bool(amounts[totals].any() and np.isclose(amounts[totals].sum(), expected, rtol=tolerance).any())


def may_hide_totals(table: Table, source: Source) -> bool:
    """Whether a row lacks a label, as one does that is called a total in a column that was not loaded."""
    values = value_columns(table, source)
    labels = (column for name, column in table.cells.items() if name not in values)
    return any(text.casefold() in MISSING for column in labels for text in column.texts)


def _labelled(table: Table, values: Sequence[str], pattern: str) -> Mask:
    labelled = np.zeros(len(table), bool)
    for name, column in table.cells.items():
        if name not in values:
            labelled |= column.matches(pattern)
    return labelled
