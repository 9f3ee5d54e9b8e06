"""What a result that is not in yet can be expected to teach the model, and to add to the plan."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax

from ..analysis.plan import make_plan
from ..config.plan import PlanSettings
from ..model import Fit
from ..panel import Floats

_RESULTS = 15
_SPEND_POINTS = 9
_PRICES = 200
# A sharper test than this would leave too few draws behind each result.
_SHARPEST = 0.1


def possible_posteriors(lift: Floats, se: float) -> Floats:
    """(result, draw): the draws' weights after each of some equally likely results of a test."""
    low, high = np.quantile(lift, [0.16, 0.84])
    se = max(se, _SHARPEST * (high - low) / 2)
    middles = (np.arange(_RESULTS) + 0.5) / _RESULTS
    results = np.quantile(np.add.outer(lift, se * ndtri(middles)), middles)
    return softmax(-0.5 * ((results[:, None] - lift) / se) ** 2, axis=1)


def narrowing(values: Floats, posteriors: Floats) -> float:
    """The expected fall in the SD of `values`, as a share."""
    before = posteriors.mean(axis=0, keepdims=True)
    after, now = (
        np.sqrt(np.maximum(w @ values**2 - (w @ values) ** 2, 0)).mean() for w in (posteriors, before)
    )
    return float(np.clip(1 - after / now, 0, 1)) if now else 0.0


@dataclass(frozen=True, eq=False)
class Choices:
    """`spend` is (point, channel) between the plan's limits, and `outcome` is (draw, point, channel)."""

    spend: Floats
    outcome: Floats
    budget: float

    @classmethod
    def of(cls, fit: Fit, settings: PlanSettings, to_test: Collection[str]) -> "Choices":
        """With the move limits that the channels would have once tested."""
        tested = {name for anchor in fit.anchors for name in anchor.channels} | set(to_test)
        plan = make_plan(fit, settings, tested=tested)
        budget = float(plan.planned.sum())
        spend = np.linspace(plan.low, np.minimum(plan.high, budget), _SPEND_POINTS)
        outcome = plan.response(fit, spend).transpose(1, 0, 2)
        return cls(spend, outcome - outcome[:, :1], budget)

    def gain_from(self, posteriors: Floats) -> float:
        """The best plan after the result over the best plan before it, on average."""
        curves = np.tensordot(posteriors, self.outcome, axes=1)
        best = self._best(np.concatenate([curves, curves.mean(axis=0, keepdims=True)]))
        return max(float(best[:-1].mean() - best[-1]), 0.0)

    def _best(self, curves: Floats) -> Floats:
        """The most that the budget buys, by its dual: a price at which each channel chooses alone."""
        steps = np.diff(self.spend, axis=0)
        slopes = np.diff(curves, axis=1)[:, steps > 0] / steps[steps > 0]
        if not slopes.size:
            return np.zeros(len(curves))
        # The dual is piecewise linear in the price, with its corners at the curves' own slopes.
        prices = np.sort(slopes, axis=1)[:, :: -(-slopes.shape[1] // _PRICES)]
        surplus = curves[:, None] - prices[..., None, None] * self.spend
        return np.asarray((surplus.max(axis=2).sum(axis=-1) + prices * self.budget).min(axis=1))
