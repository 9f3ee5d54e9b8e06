"""A database's rows as a table. Only one batch at a time is held as Python objects."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from .database import Batch
from .files import without_filler
from .header import HEAD_ROWS, Wanted
from .limits import MAX_ROWS, check_limit
from .names import tidy
from .table import Column, Table

_NESTED = (dict, list, bytes, memoryview)


def table_of_batches(
    name: str, names: Sequence[str], batches: Iterable[Batch], wanted: Wanted | None = None
) -> Table:
    """Return the rows in sorted order, since a database may send the same rows in any order."""
    batches = iter(batches)
    if not (first := next(batches, None)):
        raise InputError(f"{name}: the database returned no rows. Check that it is loaded, and any WHERE.")
    header = tuple(map(tidy, names))
    head = {
        header[position]: [_text(row[position]) for row in first[:HEAD_ROWS]]
        for position in range(len(header))
        if not any(isinstance(row[position], _NESTED) for row in first[:HEAD_ROWS])
    }
    chosen = wanted(head) if wanted else head
    parts: dict[str, list[Column]] = {column: [] for column in head if column in chosen}
    length = 0
    for batch in chain([first], batches):
        length += len(batch)
        check_limit(name, length, MAX_ROWS, "rows")
        values = dict(zip(header, zip(*batch, strict=True), strict=True))
        for column, found in parts.items():
            found.append(_column(values[column]))
    cells = _in_order({column: Column.concat(parts.pop(column)).sorted() for column in list(parts)})
    sample = tuple(each.distinct[:HEAD_ROWS].to_pylist() for each in cells.values() if _is_text(each))
    rows = np.arange(1, length + 1, dtype=np.int32)
    shown = tuple(column for column in header if column in head)
    return without_filler(Table(name, shown, cells, rows, (name,), np.zeros(length, np.int16), None, sample))


def _in_order(cells: dict[str, Column]) -> dict[str, Column]:
    """Text decides first, so that two sources that read other figures of one table number its rows alike."""
    keys = [column.codes for column in sorted(cells.values(), key=_is_text, reverse=True)]
    order = np.lexsort(keys[::-1]) if keys else slice(None)
    return {name: column.take(order) for name, column in cells.items()}


def _is_text(column: Column) -> bool:
    return bool(np.isnan(column.stored).all())


def _column(values: Sequence[Any]) -> Column:
    cells = np.fromiter(values, object, len(values))
    try:
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    except TypeError:  # A column of JSON that was empty in the first rows.
        return _column([_text(value) for value in values])
    texts = pa.array([_text(value) for value in distinct], pa.string())
    column = Column.of_text(pa.DictionaryArray.from_arrays(codes.astype(np.int32), texts))
    stored = np.array([float(value) if is_number(value) else np.nan for value in distinct])
    return Column(column.distinct, column.codes, stored)


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _text(value: Any) -> str:
    """Return the value as a file would have it. A time keeps the day that the database shows."""
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if is_number(value) and abs(value) < 1e20 and value == int(value) else value)
