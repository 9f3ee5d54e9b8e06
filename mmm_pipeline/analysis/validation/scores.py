"""How well predictive draws match what happened."""

import numpy as np

from ...panel import Floats
from ..roas import summarise

SCORES = ("crps", "mape", "coverage")


def crps(draws: Floats, actual: Floats) -> Floats:
    """The continuous ranked probability score of each column of draws, in the outcome's units."""
    count = len(draws)
    half_spread = (2 * np.arange(count) - count + 1) @ np.sort(draws, axis=0) / count**2
    return np.abs(draws - actual).mean(axis=0) - half_spread


def score(draws: Floats, actual: Floats, interval: float) -> dict[str, float]:
    """Means over the weeks that have an outcome. A week with an outcome of zero has no percentage error."""
    known = ~np.isnan(actual)
    draws, actual = draws[:, known], actual[known]
    median, low, high = summarise("predicted", draws, interval).values()
    sold = actual != 0
    return {
        "crps": float(crps(draws, actual).mean()),
        "mape": float(np.abs(median[sold] / actual[sold] - 1).mean()) if sold.any() else np.nan,
        "coverage": float(((low <= actual) & (actual <= high)).mean()),
    }
