"""Where a test of several channels would run, and how precisely it would be read there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ...config.experiments import ExperimentSettings
from ...ledger import GeoDesign
from ...panel import Floats, Panel
from ..geo_sales import GeoSales, known_names
from ..power import assumed_precision
from .assignment import most_channels
from .baseline import Baseline
from .regression import Regression, affordable, small_sample_factor
from .weeks import LEAST_HISTORY_WEEKS, GeoWeeks, Mask, geo_weeks

_QUARTER, _YEAR = 13, 52


@dataclass(frozen=True, eq=False)
class AssumedMarket:
    """With no sales by geo, the error follows from `geo_noise`. `outcome` is that of a week."""

    outcome: float
    rules: ExperimentSettings
    capacity: int

    @classmethod
    def of(cls, panel: Panel, rules: ExperimentSettings, start: date) -> Self:
        return cls(_weekly_outcome(panel, start), rules, len(panel.channels))

    @property
    def share(self) -> Floats:
        return np.ones(self.capacity)

    def se(self, read_weeks: int, channels: int) -> Floats:
        # The setting is for a treated share against the rest. Two halves are read more precisely.
        halves = np.sqrt(4 * self.rules.treated_share * (1 - self.rules.treated_share))
        return self.share * assumed_precision(self.outcome, halves * self.rules.geo_noise, read_weeks).se


@dataclass(frozen=True, eq=False)
class GeoMarket:
    """`weeks` has all geos, of which a test takes those in `used`. Arrays follow the panel's channels."""

    weeks: GeoWeeks
    used: Mask
    excluded: tuple[str, ...]
    outcome: float
    weekly_sales: bool
    _weights: dict[int, Floats] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        sales: GeoSales,
        panel: Panel,
        rules: ExperimentSettings,
        start: date,
        earlier: Sequence[GeoDesign],
    ) -> Self:
        """Raises InputError for an unknown geo. See `obstacle` for whether a test can be designed at all."""
        excluded = known_names(rules.exclude_geos, sales.geos, "The geos to exclude", "geo")
        weeks = geo_weeks(sales, panel, panel.channels, start, earlier=earlier)
        used = weeks.usable & ~np.isin(weeks.geos, excluded)
        return cls(weeks, used, tuple(excluded), _weekly_outcome(panel, start), sales.periods_a_week == 1)

    @property
    def obstacle(self) -> str:
        if self.weeks.history < LEAST_HISTORY_WEEKS:
            return (
                f"{self.weeks.name} has {self.weeks.history} weeks of sales before the start, and a design needs "
                f"{LEAST_HISTORY_WEEKS}. Add earlier sales."
            )
        if not self.capacity:
            return (
                f"{self.weeks.name} has {self.used.sum()} geos with complete sales that are not excluded, and a "
                "design needs 4. Name sales by smaller regions under experiments.geo_sales, or exclude fewer."
            )
        return ""

    @property
    def capacity(self) -> int:
        return most_channels(int(self.used.sum()))

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.weeks.of_geos(self.used))

    @cached_property
    def spend_shares(self) -> Floats:
        """(used geo, channel): each one's part of the whole market's spend."""
        return self.weeks.usual_shares[self.used]

    @property
    def share(self) -> Floats:
        return self.spend_shares.sum(axis=0)

    def weight(self, read_weeks: int) -> Floats:
        if read_weeks not in self._weights:
            self._weights[read_weeks] = self.baseline.forecast(read_weeks).weight
        return self._weights[read_weeks]

    def se(self, read_weeks: int, channels: int) -> Floats:
        """(channel,): the error of a lift in the used geos, if the arms are orthogonal."""
        information = np.maximum(self.weight(read_weeks) @ self._intensity**2, 1e-300)
        return self._scale(read_weeks, channels) / np.sqrt(information)

    def se_of(self, read_weeks: int, arms: Floats, channels: Mask) -> Floats:
        """Return the same for the `channels` that have these (geo, channel) arms."""
        signs = arms * self._intensity[:, channels]
        covariates = affordable(self.baseline.patterns, arms.shape[1])
        covariance = Regression(signs, signs, self.weight(read_weeks), covariates).covariance
        return self._scale(read_weeks, arms.shape[1]) * np.sqrt(np.diagonal(covariance))

    def _scale(self, read_weeks: int, channels: int) -> float:
        """From half the gap between the arms' weekly departures to the outcome between them."""
        sales = np.nansum(self.weeks.sales, axis=0)
        used = self.outcome * sales[self.used].sum() / sales.sum()
        spare = len(self.spend_shares) - channels - 1 - affordable(self.baseline.patterns, channels).shape[1]
        return float(2 * used * read_weeks * small_sample_factor(spare))

    @cached_property
    def _intensity(self) -> Floats:
        """(used geo, channel): spend for the geo's size, against the average."""
        size = self.baseline.size / self.baseline.size.sum()
        return self.spend_shares / np.maximum(self.share, 1e-300) / size[:, None]


def _weekly_outcome(panel: Panel, start: date) -> float:
    """In the quarter from `start`: the latest quarter's, moved as it moved between those dates a year before."""
    weekly = pd.Series(np.where(panel.excluded, np.nan, panel.outcome.sum(axis=1)))
    latest = float(weekly.dropna()[-_QUARTER:].mean())
    if len(weekly) < _YEAR + _QUARTER:
        return latest
    last_year, ahead = weekly[-_YEAR:], (start - panel.last_day).days // 7
    coming = last_year.take(np.arange(ahead, ahead + _QUARTER) % _YEAR).mean()
    before = weekly[-_YEAR - _QUARTER : -_YEAR].mean()
    return latest * float(coming / before) if before > 0 and coming > 0 else latest
