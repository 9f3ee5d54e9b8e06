"""Daily or weekly sales by geo: from a user's file or database, or from the panel."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..config.experiments import ExperimentSettings, GeoSalesSource, ProjectGeoSales
from ..errors import InputError, suggest
from ..ingest.series import read_series
from ..panel import Floats, Panel
from ..tables.names import closest_spellings

NO_GEO_SALES = (
    "A test of several channels needs sales by geo, and the project's are national. Set sales.geo in mmm.yaml, "
    "or name a source of them under experiments.geo_sales."
)


@dataclass(frozen=True, eq=False)
class GeoSales:
    """Consecutive days, or weeks by their first day. Arrays are (period, geo), NaN where absent.

    `cost` is the spend on the channel of a single test, and `spend` has that of the channels that are known by geo.
    """

    name: str
    dates: pd.DatetimeIndex
    periods_a_week: int
    geos: tuple[str, ...]
    outcome: Floats
    cost: Floats | None = None
    notices: tuple[str, ...] = ()
    spend: Mapping[str, Floats] = field(default_factory=dict)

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
    channels = source.channels if isinstance(source, ProjectGeoSales) else {}
    costs = list(dict.fromkeys(filter(None, [source.cost, *channels.values()])))
    series = read_series(folder, source.reading | {"outcome": source.outcome}, costs)
    if (unit := series.unit) == "month":
        raise InputError(f"{series.name}: its rows are months. Export it by day or week.")
    return GeoSales(
        series.name,
        pd.DatetimeIndex(series.starts.astype("datetime64[s]")),
        7 if unit == "day" else 1,
        series.geos,
        series.outcome,
        series.costs.get(source.cost or ""),
        series.notices,
        {channel: series.costs[column] for channel, column in channels.items()},
    )


def project_geo_sales(folder: Path | None, rules: ExperimentSettings, panel: Panel) -> GeoSales | None:
    """Return the sales in `experiments.geo_sales`, or else a geo panel's. Channels have the panel's names."""
    if rules.geo_sales is None or folder is None:
        if panel.is_national:
            return None
        spend = {name: panel.spend[..., panel.channels.index(name)] for name in delivered_by_geo(panel)}
        return GeoSales("the sales data", panel.weeks, 1, panel.geos, panel.outcome, spend=spend)
    sales = read_geo_sales(folder, rules.geo_sales)
    names = known_names(sales.spend, panel.paid, "mmm.yaml, experiments.geo_sales.channels", "paid channel")
    return replace(sales, spend=dict(zip(names, sales.spend.values(), strict=True)))


def delivered_by_geo(panel: Panel) -> list[str]:
    """Return the paid channels whose spend was recorded by geo, and not shared out from a national figure."""
    size = np.nanmean(panel.outcome, axis=0) if panel.population is None else panel.population
    shared_out = panel.spend.sum(axis=1, keepdims=True) * (size / size.sum())[:, None]
    is_shared = np.isclose(panel.spend, shared_out, rtol=1e-6).all(axis=(0, 1))
    return [name for name in panel.paid if not is_shared[panel.channels.index(name)]]


def known_names(names: Iterable[str], known: Sequence[str], place: str, kind: str) -> list[str]:
    """Return the names as the data spell them. One error lists those that are not there."""
    exact = set(known)
    found = {name: [name] if name in exact else closest_spellings(name, known) for name in names}
    if unknown := [name for name, matches in found.items() if len(matches) != 1]:
        raise InputError(
            *(f'{place}: there is no {kind} "{name}". {suggest(name, known)}' for name in unknown[:10])
        )
    return [matches[0] for matches in found.values()]
