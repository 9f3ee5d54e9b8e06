"""Sales by geo in the file's own days or weeks, as a geo test needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from ..config.sources import Period, SalesSource
from ..errors import InputError
from ..panel import Floats
from .files import load_table
from .measures import LoadedSource, Measure
from .money import check_money
from .periods import Days
from .repeats import settle_repeats
from .rows import read_rows
from .wording import each


@dataclass(frozen=True, eq=False)
class Series:
    """Consecutive whole periods, by their first days. Arrays are (period, geo), with NaN where absent."""

    name: str
    unit: Period
    starts: Days
    geos: tuple[str, ...]
    outcome: Floats
    costs: Mapping[str, Floats]
    notices: tuple[str, ...]


def read_series(folder: Path, settings: Mapping[str, object], costs: Sequence[str]) -> Series:
    """Read the sales source that `settings` describe, with the columns of `costs` beside its outcome."""
    source = SalesSource.model_validate({**settings, "controls": list(costs)})
    if source.url_env:
        from .database_source import read_database_rows  # SQLAlchemy takes a while to import.

        rows = read_database_rows(folder, source)
    else:
        rows = read_rows(load_table(folder, source), source)
    rows.hide_unfinished(date.today())
    columns = [source.outcome, *costs]
    for cost in costs:
        if rows.table.find(cost) == rows.table.find(source.outcome):
            raise InputError(f'{rows.name}: "{cost}" is named as both the outcome and the cost. Correct one.')
    figures = each(rows.numbers, columns)
    settle_repeats(rows, figures)
    check_money([(rows, [rows.table.find(column) or column for column in columns])] if costs else [])
    measures = (Measure.named("outcome", name, own, name) for name, own in zip(columns, figures, strict=True))
    loaded = LoadedSource("sales", rows, tuple(measures))
    periods = rows.periods
    has_rows = np.bincount(rows.period[rows.used], minlength=len(periods)) > 0
    whole = np.flatnonzero(has_rows & ((periods.unit != "week") | (periods.lengths == 7)))
    if not whole.size:
        raise InputError(f"{rows.name}: no {periods.unit} in it is over yet. Check its dates.")
    kept = slice(whole[0], whole[-1] + 1)
    outcome, *amounts = (cells.known[kept] for cells in loaded.cells.values())
    spent = dict(zip(costs, amounts, strict=True))
    return Series(
        rows.name, periods.unit, periods.starts[kept], rows.geo.names, outcome, spent, (*rows.notices,)
    )
