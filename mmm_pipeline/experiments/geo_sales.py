"""Daily or weekly sales by geo, read from a user's file."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..config.experiments import GeoSalesSource
from ..config.sources import FileSource
from ..errors import InputError
from ..ingest.series import read_series
from ..panel import Floats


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
    stated = source.model_dump(include={*FileSource.model_fields, "outcome"}, exclude_unset=True)
    series = read_series(folder, stated, source.cost)
    if (unit := series.unit) == "month":
        raise InputError(f"{series.name}: its rows are months. Export it by day or week.")
    return GeoSales(
        series.name,
        pd.DatetimeIndex(series.starts.astype("datetime64[s]")),
        7 if unit == "day" else 1,
        series.geos,
        series.outcome,
        series.cost,
        series.notices,
    )
