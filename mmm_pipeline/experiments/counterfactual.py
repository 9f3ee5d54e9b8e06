"""What the treated geos would have sold without the test, predicted from the other geos."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from ..config.experiments import Method
from ..panel import Floats
from .noise import Noise, fit_noise

_FOLDS = 4
_RIDGE = 0.5


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """`expected` covers the `history` periods that it was fitted on and every period after them.

    Its error is that of a regression on `design`, whose residuals follow `noise`.
    """

    actual: Floats
    expected: Floats
    history: int
    design: Floats
    weekdays: Floats
    noise: Noise

    @property
    def gap(self) -> Floats:
        return self.actual - self.expected

    def total(self, periods: int) -> tuple[float, float]:
        """Actual minus expected over the first `periods` after the history, and its standard error."""
        chosen = np.zeros((1, len(self.actual)))
        chosen[0, self.history : self.history + periods] = 1
        plain = self._error_weights(chosen, self.design)[0]
        # Geos whose weekends dip by different amounts tilt the line. Terms for the weekdays show by how much.
        untilted = self._error_weights(chosen, np.column_stack([self.design, self.weekdays]))[0]
        tilt = (untilted - plain) @ self.gap
        return float(chosen[0] @ self.gap), float(np.hypot(self.noise.standard_error(plain), tilt))

    def covariance(self, sums: Floats) -> Floats:
        """Of sums of the gaps after the history, one sum to a row."""
        return self.noise.covariance(self._error_weights(sums, self.design))

    def _error_weights(self, sums: Floats, design: Floats) -> Floats:
        """The part of each period's noise in each sum of gaps, directly and through the coefficients."""
        past = slice(self.history)
        # Noise grows with sales, so a test in a peak season is less sure than its quiet history suggests.
        level = np.abs(self.expected[past]).mean() or np.inf
        weights = sums * np.maximum(sums @ self.expected / sums.sum(axis=1) / level, 1)[:, None]
        weights[:, past] -= sums @ design @ np.linalg.pinv(design[past])
        return weights


def fit_counterfactual(
    treated: Floats, controls: Floats, history: int, periods_a_week: int, method: Method
) -> Counterfactual:
    """`treated` is (period,) and `controls` is (period, geo). Only the first `history` periods are fitted."""
    fit = _time_based_regression if method == "tbr" else _synthetic_control
    expected, design, residuals = fit(treated, controls, history)
    # A weekday pattern cancels over whole weeks, so it must not pass for noise.
    weekdays = np.eye(periods_a_week)[np.arange(len(treated)) % periods_a_week, 1:]
    regressors = np.column_stack([design[:, 1:], weekdays])[:history]
    noise = fit_noise(residuals, regressors, periods_a_week, len(treated))
    return Counterfactual(treated, expected, history, design, weekdays, noise)


def _time_based_regression(treated: Floats, controls: Floats, history: int) -> tuple[Floats, Floats, Floats]:
    """A straight line from the control geos' total to the treated geos' total."""
    total = controls.sum(axis=1)
    centred = (total - total[:history].mean()) / (total[:history].std() or 1)
    design = np.column_stack([np.ones(len(total)), centred])
    expected = design @ np.linalg.lstsq(design[:history], treated[:history])[0]
    return expected, design, (treated - expected)[:history]


def _synthetic_control(treated: Floats, controls: Floats, history: int) -> tuple[Floats, Floats, Floats]:
    """A blend of control geos with weights of one sign, then the same straight line from that blend."""
    past = np.arange(history)
    blend = controls @ _blend_weights(treated[past], controls[past])
    expected, design, _ = _time_based_regression(treated, blend[:, None], history)
    # Many weights fit their own history too well, so noise is measured on stretches that they did not see.
    residuals = np.empty(history)
    for held_out in np.array_split(past, _FOLDS):
        rest = np.setdiff1d(past, held_out)
        weights = _blend_weights(treated[rest], controls[rest])
        level = treated[rest].mean() - controls[rest].mean(axis=0) @ weights
        residuals[held_out] = treated[held_out] - level - controls[held_out] @ weights
    return expected, design, residuals


def _blend_weights(treated: Floats, controls: Floats) -> Floats:
    """Non-negative least squares, shrunk toward weighting every geo alike as time-based regression does."""
    target, donors = treated - treated.mean(), controls - controls.mean(axis=0)
    total = donors.sum(axis=1)
    even = max(float(total @ target / (total @ total)), 0.0) if total.any() else 0.0
    # Each geo is held back by the size of its own noise, so that big and small geos are treated alike.
    own_noise = donors - np.outer(total, total @ donors / ((total @ total) or 1))
    spread = np.maximum(own_noise.std(axis=0), 1e-6 * (donors.std() or 1))
    penalty = np.sqrt(_RIDGE * donors.shape[1]) * spread
    scale = target.std() or 1
    stacked = np.vstack([donors, np.diag(penalty)]) / scale
    return optimize.nnls(stacked, np.concatenate([target, penalty * even]) / scale, maxiter=50 * len(spread))[
        0
    ]
