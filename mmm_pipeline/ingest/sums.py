"""Columns that only add up other columns, and would count their money twice."""

from collections.abc import Mapping

import numpy as np

from ..panel import Floats

_TOLERANCE = 0.002  # of the largest figure, for rounding
_LEAST_VALUES = 8


def find_sums(columns: Mapping[str, Floats]) -> dict[str, list[str]]:
    """Each column that is the sum of several others in every row, with those others."""
    sums: dict[str, list[str]] = {}
    smaller: dict[str, Floats] = {}
    for name in sorted(columns, key=lambda name: np.nansum(columns[name])):
        values = np.nan_to_num(columns[name])
        if parts := _parts(values, smaller):
            sums[name] = [other for other in columns if other in parts]
        elif values.any():
            smaller[name] = values
    return sums


def _parts(total: Floats, others: Mapping[str, Floats]) -> list[str]:
    slack = _TOLERANCE * np.abs(total).max(initial=0)
    names = [name for name, values in others.items() if np.mean(values > total + slack) < 0.05]
    # Flat budgets add up by chance, and so do fixed shares of one budget, such as 50, 30 and 20%.
    if len(names) < 2 or len(np.unique(total)) < _LEAST_VALUES:
        return []
    matrix = np.column_stack([others[name] for name in names])
    for chosen in (np.linalg.lstsq(matrix, total)[0] > 0.5, np.ones(len(names), bool)):
        parts = matrix[:, chosen]
        in_fixed_shares = np.outer(total, parts.sum(axis=0) / (total.sum() or 1))
        adds_up = np.abs(parts.sum(axis=1) - total).max() <= slack
        if adds_up and np.abs(parts - in_fixed_shares).max(initial=0) > 2 * slack:
            return [name for name, is_part in zip(names, chosen, strict=True) if is_part]
    return []
