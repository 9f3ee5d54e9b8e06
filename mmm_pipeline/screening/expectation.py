"""What each series is judged against: its own past, and the other figures of the same week."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..config.model import ModelSettings
from ..model.drivers import Drivers
from ..panel import Floats, Panel
from .regression import Regression
from .series import Series

# The weekly noise in logs that is assumed of a short series, and the least that is believed of any.
_NOISE = {"outcome": (0.06, 0.03), "spend": (0.25, 0.1), "exposure": (0.25, 0.1), "control": (0.25, 0.1)}
_HALF_LIFE_WEEKS = 1.5


def logs(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


@dataclass(frozen=True, eq=False)
class Expectation:
    panel: Panel
    settings: ModelSettings

    def of(self, series: Series) -> Regression:
        values, covariates = logs(series.of(self.panel)), np.empty((len(self.panel.weeks), 0))
        if series.geo:
            covariates = self._other_geos(series)[:, None]
        elif series.measure == "outcome":
            covariates = np.column_stack([self._drivers, self._media])
        elif series.measure == "exposure" and series.name in self.panel.paid:
            values -= logs(Series("spend", series.name).of(self.panel))
        elif series.measure == "spend":
            covariates = self._demand
            if series.name and len(self.panel.channels) > 1:
                others = np.array(self.panel.channels) != series.name
                covariates = np.column_stack([covariates, _level(self._spend[:, others])])
            elif not series.name:
                values = np.where(np.isnan(values), np.nan, _level(self._spend))
        return Regression(values, covariates, *_NOISE[series.measure])

    def alone(self, series: Series) -> Regression:
        """By the drivers only, since a slip in whole rows changes the outcome and the spend alike."""
        return replace(self.of(series), covariates=self._drivers)

    def _other_geos(self, series: Series) -> Floats:
        by_geo = Series(series.measure, series.name).cells(self.panel).sum(axis=2)
        return _level(np.delete(by_geo, self.panel.geos.index(series.geo), axis=1))

    @cached_property
    def _spend(self) -> Floats:
        return self.panel.spend.sum(axis=1)

    @cached_property
    def _drivers(self) -> Floats:
        """(week, term): the controls, holidays and events."""
        drivers = Drivers(self.panel, self.settings)
        return drivers.values[[kind not in ("trend", "season") for kind, _ in drivers.terms]].mean(axis=1).T

    @cached_property
    def _media(self) -> Floats:
        """(week, term): each channel's exposure in the week, and with its carryover, on a concave scale."""
        exposure = self._spend if self.panel.exposure is None else self.panel.exposure.sum(axis=1)
        weekly = pd.DataFrame(np.maximum(exposure, 0))
        return np.sqrt(np.column_stack([weekly, weekly.ewm(halflife=_HALF_LIFE_WEEKS).mean()]))

    @cached_property
    def _demand(self) -> Floats:
        """(week, term): the outcome, which planners see coming, and the drivers that they know."""
        outcome = pd.Series(logs(Series("outcome").of(self.panel))).interpolate(limit_direction="both")
        return np.column_stack([outcome, outcome.shift(-1).ffill(), self._drivers])


def _level(values: Floats) -> Floats:
    """(week,): how far the (week, series) values are above their usual level, in logs, whatever one of them does."""
    own = pd.DataFrame(logs(values))
    ranked = np.sort((own - own.median()).to_numpy(), axis=1)
    count, weeks = np.isfinite(ranked).sum(axis=1), np.arange(len(ranked))
    # Of two middle values, the one nearer to zero: their mean would follow a slip in either.
    return np.nan_to_num(np.clip(0, ranked[weeks, (count - 1) // 2], ranked[weeks, count // 2]))
