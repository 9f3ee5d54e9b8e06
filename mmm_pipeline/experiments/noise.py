"""How errors that persist from day to day add up over a test.

What a counterfactual misses is taken to be short-lived noise plus a slow drift, each an AR(1) process. A few
weeks of history cannot pin either down, so errors are averaged over every version that the history allows.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import fft, linalg, optimize, special

from ..panel import Floats

# The share of an error that is left one period later.
_FAST = {0.0: 0.55, 0.25: 0.2, 0.5: 0.15, 0.7: 0.1}
# The weeks over which a drift falls to 1/e, and its share of the variance.
_DRIFT_WEEKS = (1, 3, 8, 20, 50, 120)
_DRIFT_SHARES = (0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.95, 0.99)
_CHANCE_OF_DRIFT = 0.3

Z90 = float(special.ndtri(0.95))


@dataclass(frozen=True, eq=False)
class Noise:
    """A posterior over error processes: each version's chance, and its autocovariance by lag."""

    chance: Floats
    autocovariance: Floats
    degrees_of_freedom: int

    def standard_error(self, weights: Floats) -> float:
        """For a weighted sum of errors: the SD of the normal that has the same 90% interval."""
        scales = np.sqrt(np.maximum(self.autocovariance @ _overlaps(weights), 1e-200))

        def excess(half_width: float) -> float:
            return float(self.chance @ special.stdtr(self.degrees_of_freedom, half_width / scales) - 0.95)

        return optimize.brentq(excess, scales.min(), 10 * scales.max(), xtol=1e-6 * scales.min()) / Z90

    def covariance(self, weights: Floats) -> Floats:
        """Of several weighted sums of errors, one to a row."""
        return weights @ linalg.toeplitz(self.chance @ self.autocovariance) @ weights.T


def fit_noise(residuals: Floats, regressors: Floats, periods_a_week: int, lags: int) -> Noise:
    """Weigh each version by its restricted likelihood, which allows for what the regressors absorbed."""
    prior, share, fast, slow = _versions(periods_a_week)
    # The cosine basis makes every version's covariance nearly diagonal, and its first term is the intercept.
    columns = fft.dct(np.column_stack([regressors, residuals]), norm="ortho", axis=0)[1:]
    cosine = np.cos(np.pi * np.arange(1, len(residuals)) / len(residuals))
    spectrum = (1 - share) * _ar1_spectrum(fast, cosine) + share * _ar1_spectrum(slow, cosine)
    size = columns.shape[1]
    pairs = (columns[:, :, None] * columns[:, None, :]).reshape(len(columns), -1)
    gram = ((1 / spectrum) @ pairs).reshape(-1, size, size)
    gram += np.eye(size) * np.maximum(1e-10 * gram, 1e-100)
    pivots = np.diagonal(np.linalg.cholesky(gram), axis1=1, axis2=2) ** 2
    freedom = len(columns) - size + 1
    deviance = np.log(spectrum).sum(1) + np.log(pivots[:, :-1]).sum(1) + freedom * np.log(pivots[:, -1])
    chance = special.softmax(np.log(prior) - deviance / 2)
    kept, lag = chance > 1e-5, np.arange(lags)
    autocorrelation = (1 - share[kept]) * fast[kept] ** lag + share[kept] * slow[kept] ** lag
    autocovariance = pivots[kept, -1:] / freedom * autocorrelation
    return Noise(chance[kept] / chance[kept].sum(), autocovariance, freedom)


@cache
def _versions(periods_a_week: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Prior chance, then columns of the drift's share and of the two persistences."""
    drifts = list(product(_DRIFT_SHARES, _DRIFT_WEEKS))
    rows = [(chance * (1 - _CHANCE_OF_DRIFT), 0.0, fast, 0.0) for fast, chance in _FAST.items()]
    rows += [
        (chance * _CHANCE_OF_DRIFT / len(drifts), share, fast, np.exp(-1 / (weeks * periods_a_week)))
        for (fast, chance), (share, weeks) in product(_FAST.items(), drifts)
    ]
    table = np.array(rows)
    return table[:, 0], table[:, [1]], table[:, [2]], table[:, [3]]


def _ar1_spectrum(persistence: Floats, cosine: Floats) -> Floats:
    return (1 - persistence**2) / (1 + persistence**2 - 2 * persistence * cosine)


def _overlaps(weights: Floats) -> Floats:
    """The sum of weights[s] × weights[t] over the pairs at each distance |s − t|."""
    one_way = np.correlate(weights, weights, "full")[len(weights) - 1 :]
    return np.concatenate([one_way[:1], 2 * one_way[1:]])
