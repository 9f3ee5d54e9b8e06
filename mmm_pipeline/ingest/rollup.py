"""The SQL that makes weekly figures from a source's typed rows, in an in-memory DuckDB.

    typed_rows   label, period, geo, is_used, value_0, ...   a row for each row of the source
    cells        period, geo, value_0, ...                   a column for each series
    week_parts   period, week, weight                        what the period counts for in the week

Labels, periods, geos and weeks are numbered from 0. Series stay side by side in columns, since stacking a wide
file would multiply its rows, and with them the groups that DuckDB has to keep.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..panel import Floats
from .periods import WeekParts
from .rows import Labels, SourceRows

if TYPE_CHECKING:
    import duckdb

_CELLS = r"""
SELECT label, period, geo, count(*) AS rows,
    coalesce(sum(COLUMNS('value_(\d+)')), 0) AS "total_\1", count(COLUMNS('value_(\d+)')) AS "filled_\1"
FROM typed_rows
WHERE is_used AND label >= 0
GROUP BY label, period, geo
"""

_WEEKLY = r"""
SELECT week, geo, sum(COLUMNS('value_(\d+)') * weight) AS "value_\1"
FROM cells JOIN week_parts USING (period)
GROUP BY week, geo
"""


def sum_by_period(
    rows: SourceRows, labels: Labels, columns: Sequence[Floats]
) -> Iterator[tuple[Floats, ...]]:
    """Yield each column's sums and its counts of filled and of blank rows, all by (label, period, geo)."""
    keys = {"label": labels.codes, "period": rows.period, "geo": rows.geo.codes}
    cells = _query(_CELLS, typed_rows=_table(keys | {"is_used": rows.used}, columns))
    shape = len(labels.names), len(rows.periods), len(rows.geo.names)
    places = np.ravel_multi_index([cells[key].to_numpy() for key in keys], shape)

    def array(column: str, dtype: type) -> Floats:
        return _spread(cells[column], places, np.zeros(shape, dtype))

    present = array("rows", np.float32)
    for number in range(len(columns)):
        filled = array(f"filled_{number}", np.float32)
        yield array(f"total_{number}", np.float64), filled, present - filled


def sum_by_week(series: Sequence[Floats], parts: WeekParts, weights: Floats) -> list[Floats]:
    """Turn series by (period, geo) into weighted sums by (week, geo), with NaN where every period is NaN."""
    period, geo = np.indices(series[0].shape, np.int32).reshape(2, -1)
    weekly = _query(
        _WEEKLY,
        cells=_table({"period": period, "geo": geo}, [values.ravel() for values in series]),
        week_parts=pa.table({"period": parts.period, "week": parts.week, "weight": weights}),
    )
    shape = len(parts.weeks), series[0].shape[1]
    places = np.ravel_multi_index([weekly[key].to_numpy() for key in ("week", "geo")], shape)
    return [_spread(column, places, np.full(shape, np.nan)) for column in weekly.columns[2:]]


def _table(keys: Mapping[str, np.ndarray], columns: Sequence[Floats]) -> pa.Table:
    values = {f"value_{number}": pa.array(each, from_pandas=True) for number, each in enumerate(columns)}
    return pa.table({**keys, **values})


def _spread(column: pa.ChunkedArray, places: np.ndarray, empty: Floats) -> Floats:
    empty.ravel()[places] = column.to_numpy()
    return empty


def _query(sql: str, **tables: pa.Table) -> pa.Table:
    with _engine().cursor() as cursor:
        cursor.execute("SET enable_progress_bar = false")  # It would print among the results.
        for name, table in tables.items():
            cursor.register(name, table)
        return cursor.sql(sql).to_arrow_table()


@cache
def _engine() -> "duckdb.DuckDBPyConnection":
    import duckdb  # Dagster loads this module with its definitions, which should stay quick.

    # Several threads would add the figures in an order that varies, and with it the panel's fingerprint.
    return duckdb.connect(config={"threads": 1, "temp_directory": ""})
