"""The geos' sales and spend in weeks that are lined up with a test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from ...ledger import GeoDesign
from ...panel import Floats, Panel
from ...tables import fold
from ..arms import MOST_GAPS, filled_in
from ..geo_sales import GeoSales, delivered_by_geo

LEAST_HISTORY_WEEKS = 4
_MOST_HISTORY_WEEKS = 104
_USUAL_WEEKS = 52

type Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class GeoWeeks:
    """`history` weeks before a test, and then those of its read. The last of them may be a part week.

    edges: (week + 1,), the first day of each week and the day after the last, as ordinals.
    sales: (week, geo). A week that no geo has is NaN, and so is a geo whose gaps are too large to fill.
    spend: (week, geo, channel). Where a channel is not `delivered` by geo, it is shared out by sales.
    coverage: the geos' sales as a multiple of the outcome that the model explains.
    spend_coverage: (channel,), the same for their spend.
    earlier: the designs that ran before this test, whose effects are in the history.
    """

    name: str
    edges: NDArray[np.int64]
    history: int
    geos: tuple[str, ...]
    channels: tuple[str, ...]
    sales: Floats
    spend: Floats
    delivered: Mask
    coverage: float
    spend_coverage: Floats
    earlier: tuple[GeoDesign, ...]

    @property
    def usable(self) -> Mask:
        """(geo,): whether the geo sells, and has no gaps that would spoil a reading."""
        seen = self.sales[self.seen]
        return np.asarray(~np.isnan(seen).any(axis=0) & (np.nansum(self.sales[: self.history], axis=0) > 0))

    @property
    def seen(self) -> Mask:
        """(week,): False for the weeks that are left out in every geo."""
        return np.asarray(~np.isnan(self.sales).all(axis=1))

    @property
    def usual_shares(self) -> Floats:
        """(geo, channel): each geo's part of the spend in the last year with no test, or else of the sales."""
        tested = sum((self.share_between(each.start, each.end) for each in self.earlier), 0 * self.edges[1:])
        weeks = np.flatnonzero(tested[: self.history] == 0)[-_USUAL_WEEKS:]
        spend = self.spend[weeks].sum(axis=0)
        spend = np.where(spend.any(axis=0), spend, np.nansum(self.sales[: self.history], axis=0)[:, None])
        return np.maximum(spend, 0) / np.maximum(spend, 0).sum(axis=0)

    def share_between(self, first: date, last: date) -> Floats:
        """(week,): the share of each week's days that fall between two dates."""
        return np.diff(self.edges.clip(first.toordinal(), last.toordinal() + 1)) / np.diff(self.edges)

    def multiples_of(self, design: GeoDesign) -> Floats:
        """(geo, the design's channel): 1 for the geos that it does not name."""
        rows = dict(zip(map(fold, design.geos), design.multiples, strict=True))
        return np.array([rows.get(fold(name), np.ones(len(design.channels))) for name in self.geos])

    def of_geos(self, kept: Mask) -> "GeoWeeks":
        geos = tuple(name for name, keep in zip(self.geos, kept, strict=True) if keep)
        return replace(self, geos=geos, sales=self.sales[:, kept], spend=self.spend[:, kept])


def geo_weeks(
    sales: GeoSales,
    panel: Panel,
    channels: Sequence[str],
    start: date,
    last_read: date | None = None,
    earlier: Sequence[GeoDesign] = (),
) -> GeoWeeks:
    """Without `last_read` there is only history, which ends at `start` or with the data."""
    days, origin = 7 // sales.periods_a_week, sales.dates[0].toordinal()
    begin = int(np.clip((start.toordinal() - origin) // days, 0, len(sales.dates)))
    stop = (last_read.toordinal() - origin) // days + 1 if last_read else begin
    history = min(begin // sales.periods_a_week, _MOST_HISTORY_WEEKS)
    first = begin - history * sales.periods_a_week
    periods = np.array([*range(first, stop, sales.periods_a_week), stop])
    edges = origin + days * periods
    weekly = np.add.reduceat(_mended(sales, first, begin, stop), periods[:-1] - first)

    past = weekly[:history][-_USUAL_WEEKS:]
    national = _resampled(np.nan_to_num(panel.outcome).sum(axis=1), panel.first_day, 7, edges)
    modelled = _resampled(np.where(panel.excluded, 0.0, 1.0), panel.first_day, 7, edges) > 0.999
    both = modelled[:history][-_USUAL_WEEKS:] & ~np.isnan(past).all(axis=1)
    coverage = np.nansum(past[both]) / national[:history][-_USUAL_WEEKS:][both].sum() if both.any() else 1.0
    size = np.maximum(np.nansum(past, axis=0), 0)
    spend, delivered = _spend(sales, panel, channels, edges, coverage * size / (size.sum() or 1))
    in_model = panel.spend.sum(axis=1)[:, [panel.channels.index(name) for name in channels]]
    in_model = _resampled(in_model, panel.first_day, 7, edges)[modelled].sum(axis=0)
    coverages = coverage, spend[modelled].sum(axis=(0, 1)) / np.where(in_model > 0, in_model, np.nan)
    before = tuple(each for each in earlier if each.start < start)
    return GeoWeeks(
        sales.name, edges, history, sales.geos, tuple(channels), weekly, spend, delivered, *coverages, before
    )


def last_day_of(weeks: GeoWeeks) -> date:
    return date.fromordinal(int(weeks.edges[-1])) - timedelta(days=1)


def _mended(sales: GeoSales, first: int, begin: int, stop: int) -> Floats:
    """(period, geo): with a line across the small gaps in a geo's history. Those in the read stay."""
    outcome = sales.with_likely_zeros()[0][first:stop]
    past = outcome[: begin - first]
    closed = np.asarray(np.isnan(past).all(axis=1))
    if not closed.all():
        few = np.isnan(past[~closed]).mean(axis=0) <= MOST_GAPS
        past[:, few] = filled_in(past[:, few])
    return outcome


def _spend(
    sales: GeoSales, panel: Panel, channels: Sequence[str], edges: NDArray[np.int64], shares: Floats
) -> tuple[Floats, Mask]:
    """(week, geo, channel), and whether each channel's is known by geo."""
    place = {fold(name): position for position, name in enumerate(panel.geos)}
    geos = [place.get(fold(name), -1) for name in sales.geos]
    in_panel = delivered_by_geo(panel) if min(geos) >= 0 else []
    columns = []
    for name in channels:
        modelled = _resampled(panel.spend[..., panel.channels.index(name)], panel.first_day, 7, edges)
        if name in sales.spend:
            own = np.nan_to_num(sales.spend[name])
            columns.append(_resampled(own, sales.dates[0].date(), 7 // sales.periods_a_week, edges))
        else:
            columns.append(modelled[:, geos] if name in in_panel else np.outer(modelled.sum(axis=1), shares))
    return np.stack(columns, axis=-1), np.isin(channels, [*sales.spend, *in_panel])


def _resampled(values: Floats, first_day: date, days: int, edges: NDArray[np.int64]) -> Floats:
    """Return amounts for periods of so many `days` as amounts between `edges`. Each is even within its period."""
    own = first_day.toordinal() + days * np.arange(len(values) + 1)
    overlap = np.diff(edges[:, None].clip(own[:-1], own[1:]), axis=0)
    return overlap / days @ values
