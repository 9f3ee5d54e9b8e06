"""Bias terms: traces that hidden demand leaves in spend, as regressors for the baseline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..panel import Floats
from .drivers import Drivers

# Planners act ahead of demand and after it, so each shared factor also enters from these weeks away.
SHIFTS = (-1, 1, 2)
_LARGEST_SURPRISE = 1.5
# The normal score at which spend is as likely to follow demand as not.
_SURE_SCORE = 2.0


@dataclass(frozen=True, eq=False)
class BiasTerms:
    """Regressors with axes (term, geo, week): one for each channel, then those of the shared factors."""

    drivers: Drivers
    exposure: Floats
    tested: np.ndarray  # (geo, week): spend that an experiment set says nothing of demand

    @cached_property
    def values(self) -> Floats:
        return self.at(self.exposure, self.drivers.values)

    @property
    def factor_count(self) -> int:
        return len(self._factor_weights)

    @cached_property
    def following(self) -> Floats:
        """(1 + channel,): how surely the whole budget, and then each channel, follows demand, from 0 to 1.

        Planners who spend with the demand that the season and the controls show also spend with the demand that
        no file shows. A budget that swings without regard to the first gives no reason to suspect the second.
        """
        logs = np.ma.masked_invalid(self._log_active(self.exposure))
        logs = np.ma.filled(logs - logs.mean(axis=-1, keepdims=True), 0.0).mean(axis=1)
        known = np.array([kind != "trend" for kind, _ in self.drivers.terms])
        drivers, demand = self.drivers.values.mean(axis=1), self.drivers.demand_coefficients
        budget = (logs / self._spread[:, 0]).mean(axis=0)
        scores = np.array([_tracks(series, drivers, known, demand) for series in (budget, *logs)])
        return 1 / (1 + np.exp(-1.5 * (scores - _SURE_SCORE)))

    def at(self, exposure: Floats, driver_values: Floats) -> Floats:
        surprises = self._surprises(exposure, driver_values)
        factors = np.tensordot(self._factor_weights, surprises / self._spread, 1)
        # A channel's own term is linear in spend. In logs it could not mimic the response, whose bend would
        # then pass for evidence on ROAS.
        own = np.expm1(np.minimum(surprises, _LARGEST_SURPRISE)) / self._spread
        return np.concatenate([own, factors, *(_shifted(factors, weeks) for weeks in SHIFTS)])

    def _surprises(self, exposure: Floats, driver_values: Floats) -> Floats:
        """Log exposure less what the known drivers predict. A dark week says nothing of demand."""
        coefficients, means = self._planning
        left = self._log_active(exposure) - np.tensordot(coefficients, driver_values, 1) - means
        return np.nan_to_num(left)

    @cached_property
    def _planning(self) -> tuple[Floats, Floats]:
        logs = self._log_active(self.exposure)
        coefficients = np.array([self.drivers.regress(series, ~np.isnan(series)) for series in logs])
        left = np.ma.masked_invalid(logs - np.tensordot(coefficients, self.drivers.values, 1))
        return coefficients, np.ma.filled(left.mean(axis=-1, keepdims=True), 0.0)

    @cached_property
    def _spread(self) -> Floats:
        # The floor keeps rounding in a flat budget from being blown up into a regressor.
        return np.maximum(
            self._surprises(self.exposure, self.drivers.values).std(axis=(1, 2), keepdims=True), 0.01
        )

    @cached_property
    def _factor_weights(self) -> Floats:
        """(factor, channel): the best linear guess of each common factor from the channels' surprises."""
        surprises = (self._surprises(self.exposure, self.drivers.values) / self._spread).reshape(
            len(self.exposure), -1
        )
        channels, cells = surprises.shape
        correlation = surprises @ surprises.T / cells
        np.fill_diagonal(correlation, 1.0)
        # Independent channels give eigenvalues up to the Marchenko-Pastur edge by chance.
        edge = (1 + np.sqrt(channels / self.exposure.shape[-1])) ** 2
        count = max(1, int((np.linalg.eigvalsh(correlation) > edge).sum()))
        own = np.full(channels, 0.7)
        for _ in range(50):
            strength, axes = np.linalg.eigh(correlation / np.sqrt(np.outer(own, own)))
            loadings = (
                np.sqrt(own)[:, None]
                * axes[:, ::-1][:, :count]
                * np.sqrt(np.maximum(strength[::-1][:count] - 1, 0))
            )
            own = np.clip(1 - (loadings**2).sum(axis=1), 0.02, 1.0)
        return np.linalg.solve(loadings @ loadings.T + np.diag(own), loadings).T

    def _log_active(self, exposure: Floats) -> Floats:
        tested = np.pad(self.tested, [(0, 0), (0, exposure.shape[-1] - self.tested.shape[-1])])
        # Below a twentieth of a usual week, a channel is as good as dark.
        return np.log(np.where((exposure > 0.05) & ~tested, exposure, np.nan))


def _tracks(spend: Floats, drivers: Floats, known: np.ndarray, demand: Floats) -> float:
    """Return the normal score of an F test that the `known` drivers move spend, as they move `demand`."""
    from scipy.special import fdtrc, ndtri

    def left(columns: Floats, series: Floats) -> Floats:
        columns = np.vstack([np.ones(len(series)), columns]).T
        return series - columns @ np.linalg.lstsq(columns, series)[0]

    count, free = int(known.sum()), len(spend) - len(drivers) - 3
    if not count or free < 10:
        return _SURE_SCORE  # There is no telling.
    if np.ptp(spend) < 1e-6:
        return 0.0
    # A slow swing can pass for a season, so each week is taken less what the week before foretold.
    rest = left(drivers, spend)
    memory = np.clip(rest[1:] @ rest[:-1] / (rest @ rest + 1e-12) + len(drivers) / len(spend), 0, 0.95)
    spend, drivers = (values[..., 1:] - memory * values[..., :-1] for values in (spend, drivers))
    without, within = left(drivers[~known], spend), left(drivers, spend)
    statistic = (without @ without / (within @ within + 1e-12) - 1) * free / count
    score = -ndtri(np.clip(fdtrc(count, free, max(statistic, 0)), 1e-12, 0.5))
    return float(score) if without @ (demand * known @ drivers) > 0 else 0.0


def _shifted(series: Floats, weeks: int) -> Floats:
    padded = np.pad(series, [(0, 0), (0, 0), (abs(weeks), abs(weeks))])
    return padded[..., abs(weeks) - weeks :][..., : series.shape[-1]]
