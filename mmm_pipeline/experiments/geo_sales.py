"""Daily or weekly sales by geo, read from a user's file."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..config.experiments import GeoSalesSource
from ..errors import InputError
from ..panel import Floats
from ..tables import Table, dated_by_end, fold, looks_numeric, parse_dates, parse_numbers, read_table

MAX_CELLS = 20_000_000
_TOTAL = r"^(grand |sub-?)?totals?:?$"


@dataclass(frozen=True, eq=False)
class GeoSales:
    """Consecutive days, or weeks by their first day. Arrays are (period, geo), NaN where absent."""

    name: str
    dates: pd.DatetimeIndex
    periods_a_week: int
    geos: tuple[str, ...]
    outcome: Floats
    cost: Floats | None = None
    notices: tuple[str, ...] = ()

    @property
    def last_day(self) -> date:
        return self.dates[-1].date() + timedelta(days=7 // self.periods_a_week - 1)

    def with_likely_zeros(self) -> tuple[Floats, NDArray[np.bool_]]:
        """The outcome with zeros where an export would have left out a row for selling nothing, and where."""
        absent = np.isnan(self.outcome)
        # A zero on a day of closure says nothing of how low an ordinary day can be.
        known = np.ma.masked_equal(np.nan_to_num(self.outcome), 0)
        near_zero = np.maximum(0.05 * np.ma.median(known, axis=0), 0.001 * np.ma.median(known.sum(axis=1)))
        is_sparse = np.ma.filled(
            np.abs(known).min(axis=0) <= np.minimum(near_zero, 0.5 * known.mean(axis=0)), True
        )
        weekday = np.arange(len(absent)) % self.periods_a_week
        is_open = ~absent.all(axis=1)
        always_closed = ~np.isin(weekday, weekday[is_open])
        zeros = absent & (np.outer(is_open, is_sparse) | always_closed[:, None])
        return np.where(zeros, 0.0, self.outcome), zeros


def read_geo_sales(folder: Path, source: GeoSalesSource) -> GeoSales:
    measures = [source.outcome, *filter(None, [source.cost])]
    columns = [source.date, source.geo, *measures]
    table = read_table(folder / source.file, columns, name=source.file, sheet=source.sheet)
    table.require(*columns)
    table = table.take(~_is_remark(table, source))
    (dates,) = parse_dates(table, source.date, date_format=source.date_format)
    numbers = [parse_numbers(table, name, decimal=source.decimal) for name in measures]
    problems = [problem for parsed in (dates, *numbers) for problem in parsed.problems()]
    blanks = {
        source.date: np.isnat(dates.values) & ~dates.unreadable,
        source.geo: table.column(source.geo).matches("^$"),
    }
    for name, blank in blanks.items():
        problems += [
            f"{table.place(i, name)}: the cell is empty. Fill it in, or remove the row."
            for i in np.flatnonzero(blank)[:5]
        ]
    if problems or not len(table):
        raise InputError(*problems or [f"{table.name}: there are no rows below the header."])

    period, days = _periods(table.name, dates.values)
    geo, geos = _geos(table, source.geo)
    shape = (int(period.max()) + 1, len(geos))
    if shape[0] * shape[1] > MAX_CELLS:
        raise InputError(
            f"{table.name}: {shape[0]:,} dates by {shape[1]:,} geos is past the limit of {MAX_CELLS:,} "
            "values. Check the geo column and the earliest and latest dates."
        )
    cell = period * len(geos) + geo
    stated = source.week_label if "week_label" in source.model_fields_set else None
    by_end, remarks = dated_by_end(table.name, source.date, stated) if days == 7 else (False, [])
    notices = (*_check_repeats(table, cell, columns), *remarks)
    first = dates.values.min() - np.timedelta64(6 * by_end, "D")
    outcome, *cost = (_summed(cell, parsed.values, shape) for parsed in numbers)
    index = pd.date_range(first, periods=shape[0], freq=f"{days}D")
    return GeoSales(table.name, index, 7 // days, geos, outcome, cost[0] if cost else None, notices)


def _is_remark(table: Table, source: GeoSalesSource) -> NDArray[np.bool_]:
    """Totals, which would put the treated geos among the controls, and footnotes."""
    day, geo, outcome = (table.column(name) for name in (source.date, source.geo, source.outcome))
    unplaced = geo.matches("^$") & (day.matches("^$") | outcome.matches("^$"))
    return unplaced | day.matches(_TOTAL) | geo.matches(_TOTAL)


def _periods(name: str, dates: NDArray[np.datetime64]) -> tuple[NDArray[np.int64], int]:
    """Each row's period, and the days in one."""
    offset = (dates - dates.min()).astype(np.int64)
    steps = np.diff(np.unique(offset))
    if len(steps) and not (steps % 7).any() and np.median(steps) == 7:
        return offset // 7, 7
    if not len(steps) or np.median(steps) > 1:
        raise InputError(
            f"{name}: the dates are neither daily nor weekly on one weekday. Export them by day or week."
        )
    return offset, 1


def _geos(table: Table, name: str) -> tuple[NDArray[np.intp], tuple[str, ...]]:
    """Each row's geo, and their names. Spellings that differ only in case are one geo."""
    column = table.column(name)
    _, first, codes = np.unique([fold(text) for text in column.texts], return_index=True, return_inverse=True)
    return codes[column.codes], tuple(column.texts[i] for i in first)


def _check_repeats(table: Table, cell: NDArray[np.int64], used: list[str]) -> tuple[str, ...]:
    """Rows of one date and geo are summed if a label such as a product tells them apart."""
    keys = pd.DataFrame({"": cell})
    if not keys.duplicated().any():
        return ()
    own = {table.find(name) for name in used}
    labels = {
        name: c.codes
        for name, c in table.cells.items()
        if name not in own and (len(c.texts) <= 50 or not looks_numeric(c.texts))
    }
    keys = pd.concat([keys, pd.DataFrame(labels)], axis=1) if labels else keys
    if (twins := keys.duplicated()).any():
        second = int(twins.argmax())
        first = int((keys == keys.iloc[second]).all(axis=1).argmax())
        raise InputError(
            f"{table.place(first)} and row {table.rows[second]} are for the same date and geo, with nothing "
            f"to tell them apart ({twins.sum():,} repeats in all). Remove the repeats, or sum them if they "
            "are parts."
        )
    return (f"{table.name}: rows that share a date and a geo were summed.",)


def _summed(cell: NDArray[np.int64], values: Floats, shape: tuple[int, int]) -> Floats:
    known, size = ~np.isnan(values), shape[0] * shape[1]
    sums = np.bincount(cell[known], values[known], size)
    return np.where(np.bincount(cell[known], minlength=size) > 0, sums, np.nan).reshape(shape)
