"""Reads all channels at once, by weighted instrumental variables: the arms instrument the delivered spend.

Spend that strays from the design tends to follow local demand. Only the part that the arms explain is random.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth
from scipy.special import betaincc, stdtrit

from ...panel import Floats
from ..noise import Z90

_REDRAWS = 2000
_FALSE_OUTLIER = 0.001
_LEAST_SPARE_GEOS = 12


def small_sample_factor(spare_geos: int) -> float:
    """Return the factor on an error that gives a normal the 90% interval of Student's t."""
    return float(stdtrit(spare_geos, 0.95)) / Z90


def affordable(covariates: Floats, channels: int) -> Floats:
    """Return as many of the (geo, covariate) columns as leave enough geos to measure the error."""
    return covariates[:, : max(len(covariates) - channels - 1 - _LEAST_SPARE_GEOS, 0)]


@dataclass(frozen=True, eq=False)
class Estimates:
    """`se` is the larger of the regression's own error and the one that randomisation gives."""

    value: Floats
    se: Floats
    regression_se: Floats
    randomisation_se: Floats


@dataclass(frozen=True, eq=False)
class Regression:
    """`arms` is (geo, channel) extra spend as designed and `spend` as delivered, both per unit of the geo's size.

    `covariates` are what the arms were balanced on. Left out, they would count as noise that the estimate lacks.
    """

    arms: Floats
    spend: Floats
    weight: Floats
    covariates: Floats | None = None

    @property
    def spare_geos(self) -> int:
        """The degrees of freedom of the error."""
        return len(self.weight) - self.arms.shape[1] - self._basis.shape[1]

    @cached_property
    def influence(self) -> Floats:
        """(channel, geo): each estimate is this weighted sum of the geos' outcomes."""
        instruments = self._adjusted(self.arms).T * self.weight
        return np.asarray(np.linalg.solve(instruments @ self.spend, instruments), float)

    @cached_property
    def covariance(self) -> Floats:
        """Of the estimates, were the weights exactly the inverse variances."""
        return (self.influence / self.weight) @ self.influence.T

    @property
    def correlation(self) -> Floats:
        spread = np.sqrt(np.diagonal(self.covariance))
        return self.covariance / np.outer(spread, spread)

    def estimate(self, outcome: Floats) -> Estimates:
        """The randomisation deals each geo's residual to either arm by the toss of a coin."""
        tosses = np.random.default_rng(0).choice([-1.0, 1.0], (_REDRAWS, len(outcome)))
        residuals = self._residuals(outcome) / np.sqrt(1 - self._leverage)
        redrawn = np.quantile(np.abs(tosses @ (self.influence * residuals).T), 0.9, axis=0) / Z90
        own, redrawn = self.standard_error(outcome), redrawn * small_sample_factor(self.spare_geos)
        return Estimates(self.influence @ outcome, np.maximum(own, redrawn), own, redrawn)

    def standard_error(self, outcome: Floats) -> Floats:
        scale = self.weight @ self._residuals(outcome) ** 2 / self.spare_geos
        return np.sqrt(scale * np.diagonal(self.covariance)) * small_sample_factor(self.spare_geos)

    def outlier(self, outcome: Floats) -> int | None:
        """Return the geo that makes over half of the error's variance, if chance can hardly explain that."""
        squares = self.weight * self._residuals(outcome) ** 2
        shares, others = squares / (1 - self._leverage) / (squares.sum() or 1.0), self.spare_geos - 1
        # The share is a beta variable that stands in for the externally studentised residual.
        by_chance = len(shares) * betaincc(0.5, others / 2, min(shares.max(), 1.0))
        return int(shares.argmax()) if shares.max() > 0.5 and by_chance < _FALSE_OUTLIER else None

    def _residuals(self, outcome: Floats) -> Floats:
        return self._adjusted(outcome - self.spend @ (self.influence @ outcome))

    @property
    def _leverage(self) -> Floats:
        columns = np.column_stack([self._basis, self.arms * np.sqrt(self.weight)[:, None]])
        return np.minimum((np.linalg.qr(columns)[0] ** 2).sum(axis=1), 0.9)

    @cached_property
    def _basis(self) -> Floats:
        """Orthonormal columns that span the weighted constant and covariates."""
        root = np.sqrt(self.weight)[:, None]
        columns = root if self.covariates is None else np.column_stack([root, root * self.covariates])
        return np.asarray(orth(columns, 1e-9))

    def _adjusted(self, values: Floats) -> Floats:
        """Return what a weighted regression on the constant and the covariates leaves of the values."""
        root = np.sqrt(self.weight)
        return values - (self._basis / root[:, None]) @ ((self._basis.T * root) @ values)
