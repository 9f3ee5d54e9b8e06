"""The known drivers of demand: trend, season, controls, holidays and events."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from ..config.model import ModelSettings
from ..panel import Floats, Panel

DAYS_A_YEAR = 365.25
# Predicted demand stays within this factor of the geo's mean, whatever a future control may hold.
_DEMAND_RANGE = 20.0
_GEO_RIDGE_WEEKS = 26
_PAST_THE_RIDGE = 1000


@dataclass(frozen=True, eq=False)
class Drivers:
    """Regressors with axes (term, geo, week), centred in each geo and scaled on the modelled period."""

    panel: Panel
    settings: ModelSettings

    @cached_property
    def terms(self) -> tuple[tuple[str, str], ...]:
        """Each term's kind and name. A driver that never varies has no term."""
        return tuple(term for term, values in self._raw(self.panel).items() if np.ptp(values, axis=-1).any())

    @cached_property
    def values(self) -> Floats:
        return self.at(self.panel)

    @cached_property
    def log_demand(self) -> Floats:
        return self.log_demand_at(self.values)

    def at(self, panel: Panel) -> Floats:
        centre, scale = self._standardisation
        return (self._stacked(panel) - centre) / scale

    def step(self, term: int, *, relative: bool) -> float:
        """Return how far the term moves when its driver rises by one unit, or else by the whole of its mean."""
        centre, scale = self._standardisation
        by_geo = np.ravel((centre[term] if relative else np.ones_like(centre[term])) / scale[term])
        return float(np.average(by_geo, weights=np.nanmean(self.panel.outcome, axis=0)))

    def log_demand_at(self, values: Floats) -> Floats:
        """(geo, week): a first estimate of demand, by which the model scales its baseline, noise and media."""
        return np.clip(self._shared_demand(values) + self._own_demand(values), *self._demand_limits)

    def shared_demand_at(self, values: Floats) -> Floats:
        """The part of `log_demand_at` that is the same function in all geos. The model estimates it anew."""
        return self.log_demand_at(values) - self._own_demand(values)

    def _shared_demand(self, values: Floats) -> Floats:
        return np.tensordot(self.demand_coefficients, values, 1) * (self.settings.form != "additive")

    def _own_demand(self, values: Floats) -> Floats:
        return np.einsum("gp,pgt->gt", self._geo_departures, values)

    def regress(self, series: Floats, known: np.ndarray) -> Floats:
        """The terms' coefficients for a (geo, week) series, over its `known` cells, with a mean for each geo."""
        counts = np.maximum(known.sum(axis=-1, keepdims=True), 1)

        def centred(values: Floats) -> Floats:
            values = np.where(known, values, 0)
            return (values - values.sum(axis=-1, keepdims=True) / counts)[..., known]

        terms = centred(self.values)
        # The ridge is worth one week of data: enough for dozens of controls that repeat each other.
        gram: Floats = terms @ terms.T + np.eye(len(terms))
        return np.linalg.solve(gram, terms @ centred(series)).astype(float)

    @cached_property
    def demand_coefficients(self) -> Floats:
        return self.regress(self._log_outcome, ~np.isnan(self._log_outcome))

    @cached_property
    def _geo_departures(self) -> Floats:
        """(geo, term): how each geo answers the drivers differently. Left out, a channel would stand in for it."""
        known = ~self.panel.excluded
        left = (self._log_outcome - np.tensordot(self.demand_coefficients, self.values, 1))[:, known]
        # What all geos have left in a week is national, and no departure.
        left -= left.mean(axis=0)
        terms = self.values[..., known].transpose(1, 0, 2)
        terms = terms - terms.mean(axis=-1, keepdims=True)
        gram = terms @ terms.mT + _GEO_RIDGE_WEEKS * np.eye(len(self.terms))
        return np.linalg.solve(gram, terms @ left[..., None])[..., 0]

    def departures(self, kept: np.ndarray, own_terms: Floats) -> Floats:
        """(geo, direction, week): an orthonormal basis of each geo's possible own responses in the `kept` weeks.

        A direction with less data behind it than the ridge is worth is zero. So is that of a control with a
        stated sign that differs between geos: its effect is sampled, and those differences are its evidence.
        `own_terms` are further regressors whose effect differs by geo, however few weeks they touch.
        """
        signed = np.array(
            [kind == "control" and name in self.settings.control_signs for kind, name in self.terms]
        )
        local = np.ptp(self.values, axis=1).max(axis=-1) > 1e-9
        free = np.concatenate([self.values * ~(signed & local)[:, None, None], _PAST_THE_RIDGE * own_terms])
        free = (free - free[..., kept].mean(axis=-1, keepdims=True)) * kept
        _, sizes, directions = np.linalg.svd(free.transpose(1, 0, 2), full_matrices=False)
        return directions * (sizes**2 > _GEO_RIDGE_WEEKS)[..., None]

    @cached_property
    def _demand_limits(self) -> tuple[Floats, Floats]:
        """Under a year cannot tell season from trend, so demand is then kept within what has been seen."""
        limit = np.full(1, np.log(_DEMAND_RANGE))
        if len(self.panel.weeks) >= DAYS_A_YEAR // 7:
            return -limit, limit
        seen = np.clip(self._shared_demand(self.values) + self._own_demand(self.values), -limit, limit)
        return seen.min(axis=-1, keepdims=True), seen.max(axis=-1, keepdims=True)

    @cached_property
    def _log_outcome(self) -> Floats:
        share = (self.panel.outcome / np.nanmean(self.panel.outcome, axis=0)).T
        return np.log(np.maximum(share, 1 / _DEMAND_RANGE))

    @cached_property
    def _standardisation(self) -> tuple[Floats, Floats]:
        values = self._stacked(self.panel)
        centre = values.mean(axis=-1, keepdims=True)
        scale = (values - centre).std(axis=(1, 2), keepdims=True)
        for i, (kind, _) in enumerate(self.terms):
            if kind == "control" and len(np.unique(values[i])) > 2:
                # A control that is a total, such as store visits, is larger in a larger geo.
                scale = np.broadcast_to(scale, centre.shape).copy()
                varies = np.ptp(values[i], axis=-1, keepdims=True) > 0
                scale[i] = np.where(varies, values[i].std(axis=-1, keepdims=True), scale[i])
        return centre, scale

    def _stacked(self, panel: Panel) -> Floats:
        raw = self._raw(panel)
        shape = panel.outcome.T.shape
        return np.array([np.broadcast_to(raw.get(term, 0.0), shape) for term in self.terms]).reshape(
            -1, *shape
        )

    def _raw(self, panel: Panel) -> dict[tuple[str, str], Floats]:
        years = np.asarray((panel.weeks - self.panel.weeks[0]).days) / DAYS_A_YEAR
        raw = {("trend", "trend"): years}
        for order in range(1, self.settings.season_order + 1):
            raw["season", f"sin {order}"] = np.sin(2 * np.pi * order * years)
            raw["season", f"cos {order}"] = np.cos(2 * np.pi * order * years)
        if panel.control_values is not None:
            raw |= {
                ("control", name): panel.control_values[..., i].T for i, name in enumerate(panel.controls)
            }
        for kind, calendar in (("holiday", self._holidays(panel)), ("event", self.settings.events)):
            raw |= {(kind, name): _days_per_week(panel, days) for name, days in calendar.items()}
        return raw

    def _holidays(self, panel: Panel) -> dict[str, list[date]]:
        days = defaultdict(list)
        if self.settings.holidays:
            years = range(panel.first_day.year, panel.last_day.year + 1)
            for day, names in sorted(country_holidays(self.settings.holidays, years).items()):
                for name in names.split("; "):
                    days[name].append(day)
        return days


def country_holidays(code: str, years: range) -> dict[date, str]:
    """By a code such as `DE` or `US-CA`. Raises NotImplementedError for an unknown one."""
    import holidays

    country, _, region = code.upper().partition("-")
    return dict(holidays.country_holidays(country, region or None, years, observed=False, language="en_US"))


def _days_per_week(panel: Panel, days: "list[date] | tuple[date, ...]") -> Floats:
    week = np.asarray((pd.DatetimeIndex(days) - panel.weeks[0]).days) // 7
    inside = week[(week >= 0) & (week < len(panel.weeks))]
    return np.bincount(inside, minlength=len(panel.weeks)).astype(float)
