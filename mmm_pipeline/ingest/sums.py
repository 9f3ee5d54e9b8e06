"""What figures show of a column: that it adds up others, or only counts the rows."""

from collections.abc import Mapping

import numpy as np

from ..panel import Floats
from ..tables.table import Mask

_TOLERANCE = 0.002  # of the largest figure, for rounding
_LEAST_VALUES = 8


def find_sums(columns: Mapping[str, Floats], *, where_present: bool = False) -> dict[str, list[str]]:
    """Return each column that is the sum of several others in every row, with those others.

    With `where_present`, only the rows in which that column has a figure are compared.
    """
    sums: dict[str, list[str]] = {}
    smaller: dict[str, Floats] = {}
    for name in sorted(
        columns, key=lambda name: (np.nanmax(columns[name], initial=0), np.nansum(columns[name]))
    ):
        values = np.nan_to_num(columns[name])
        rows = values != 0 if where_present else slice(None)
        if values.any() and (parts := _parts(values, smaller, rows)):
            sums[name] = [other for other in columns if other in parts]
        elif values.any():
            smaller[name] = values
    return sums


def is_counter(values: Floats) -> bool:
    """Whether nearly every figure is one more than the one before, as with the number of a week."""
    steps = np.diff(values)
    return len(steps) >= _LEAST_VALUES and bool(max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.9)


def _parts(total: Floats, others: Mapping[str, Floats], rows: Mask | slice) -> list[str]:
    total, others = total[rows], {name: values[rows] for name, values in others.items()}
    slack = _TOLERANCE * np.abs(total).max(initial=0)
    names = [
        name for name, values in others.items() if values.any() and (values > total + slack).mean() < 0.05
    ]
    # Flat budgets add up by chance, and so do fixed shares of one budget, such as 50, 30 and 20%.
    if len(names) < 2 or len(np.unique(total)) < _LEAST_VALUES or np.ptp(total) < 20 * slack:
        return []
    matrix = np.column_stack([others[name] for name in names])
    choices = [np.ones(len(names), bool)]
    if len(total) > len(names):
        choices.insert(0, np.linalg.lstsq(matrix, total)[0] > 0.5)
    for chosen in choices:
        parts = matrix[:, chosen]
        in_fixed_shares = np.outer(total, parts.sum(axis=0) / (total.sum() or 1))
        adds_up = np.abs(parts.sum(axis=1) - total).max() <= slack
        if adds_up and np.abs(parts - in_fixed_shares).max(initial=0) > 2 * slack:
            return [name for name, is_part in zip(names, chosen, strict=True) if is_part]
    return []
