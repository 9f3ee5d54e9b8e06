"""The SQL that makes weekly figures from a source's typed rows, in an in-memory DuckDB.

    typed_rows   series, period, geo, value, is_used     one row for each figure of the source
    cells        series, period, geo, total, filled, blank
    week_parts   period, week, days, length              `days` of the period's `length` lie in the week

A series is one measure of one channel or control. Series, periods, geos and weeks are all numbered from 0.
"""

from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..panel import Floats
from .periods import WeekParts

if TYPE_CHECKING:
    import duckdb

_CELLS = """
SELECT series, period, geo, sum(value) AS total, count(value) AS filled, count(*) - count(value) AS blank
FROM typed_rows
WHERE is_used AND series >= 0
GROUP BY ALL
"""

_WEEKLY_TOTALS = """
SELECT series, week, geo, sum(total * (days / length) ORDER BY period) AS value
FROM cells JOIN week_parts USING (period)
GROUP BY ALL
"""

# The ASOF join finds the latest figure up to each period, which counts for later periods only if `previous`.
_WEEKLY_CONTROLS = """
WITH known AS (FROM cells WHERE filled > 0),
figures AS (
    SELECT known.series, known.geo, week_parts.*, total, total / filled AS mean
    FROM week_parts
    CROSS JOIN (SELECT DISTINCT series, geo FROM known) AS pairs
    ASOF JOIN known
        ON known.series = pairs.series AND known.geo = pairs.geo AND known.period <= week_parts.period
    WHERE known.period = week_parts.period OR $missing = 'previous'
)
SELECT series, week, geo, CASE
    WHEN list_contains($summed, series) THEN sum(total * (days / length) ORDER BY period)
    WHEN $missing = 'zero' THEN sum(mean * length / 7 * (days / length) ORDER BY period)
    ELSE sum(mean * (days / 7) ORDER BY period) / sum(days / 7 ORDER BY period)
END AS value
FROM figures
GROUP BY series, week, geo
"""


def sum_by_period(typed_rows: pa.Table) -> pa.Table:
    """Return the cells: for each series, period and geo, the sum and the counts of filled and blank rows."""
    return _query(_CELLS, {"typed_rows": typed_rows})


def weekly_totals(cells: pa.Table, parts: WeekParts, shape: tuple[int, int, int]) -> Floats:
    """Return sums by (series, week, geo), with NaN where there is no figure. Periods are spread over their days."""
    weekly = _query(_WEEKLY_TOTALS, {"cells": cells, "week_parts": parts.table()})
    return as_array(weekly, ("series", "week", "geo"), "value", np.full(shape, np.nan))


def weekly_controls(
    cells: pa.Table, parts: WeekParts, shape: tuple[int, int, int], summed: Collection[int], missing: str
) -> Floats:
    """Return means by (series, week, geo), or sums for the series in `summed`. `missing` is `missing_controls`."""
    tables = {"cells": cells, "week_parts": parts.table(carry_last=missing == "previous")}
    weekly = _query(_WEEKLY_CONTROLS, tables, summed=list(summed), missing=missing)
    return as_array(
        weekly, ("series", "week", "geo"), "value", np.full(shape, 0.0 if missing == "zero" else np.nan)
    )


def as_array(table: pa.Table, axes: tuple[str, ...], column: str, empty: Floats) -> Floats:
    """Return `empty` with the column's values at the positions that the columns in `axes` give."""
    table = table.select([*axes, column]).drop_null()
    empty[tuple(table[axis].to_numpy() for axis in axes)] = table[column].to_numpy()
    return empty


def _query(sql: str, tables: dict[str, pa.Table], **parameters: object) -> pa.Table:
    with _engine().cursor() as cursor:
        cursor.execute("SET enable_progress_bar = false")  # It would print among the results.
        for name, table in tables.items():
            cursor.register(name, table)
        return cursor.sql(sql, params=parameters).to_arrow_table()


@cache
def _engine() -> "duckdb.DuckDBPyConnection":
    import duckdb  # Dagster loads this module with its definitions, which should stay quick.

    # Several threads would add the figures in an order that varies, and with it the panel's fingerprint.
    return duckdb.connect(config={"threads": 1, "temp_directory": ""})
