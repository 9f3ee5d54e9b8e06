"""What a model says of one business, in the form that the lab grades."""

from collections.abc import Callable

import numpy as np
from pydantic import BaseModel
from scipy.optimize import minimize

from ..panel import Floats

MAX_MOVE = 0.3
INTERVAL = 0.8


class Estimate(BaseModel, frozen=True):
    """By channel. A plan is each channel's multiple of the current plan, at an unchanged budget."""

    roas: list[float]
    low: list[float]
    high: list[float]
    bold_plan: list[float]
    default_plan: list[float] | None = None
    converged: bool
    ess: float
    seconds: float


def roas_summary(draws: Floats) -> dict[str, list[float]]:
    quantiles = np.quantile(draws, [0.5, (1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
    return dict(zip(("roas", "low", "high"), quantiles.tolist(), strict=True))


def best_plan(gain: Callable[[Floats], float], budgets: Floats) -> Floats:
    """The multiples within ±MAX_MOVE that gain most, for the truth and for a peer.

    This is kept apart from the product's optimiser, so that a fault there shows as regret.
    """
    shares, current = budgets / budgets.sum(), np.ones(len(budgets))
    scale = abs(gain(current * (1 + MAX_MOVE)) - gain(current)) or 1.0
    corners = np.random.default_rng(0).choice([1 - MAX_MOVE, 1 + MAX_MOVE], (2, len(budgets)))
    found = [
        minimize(
            lambda multiples: -(gain(multiples) - gain(current)) / scale,
            start,
            method="SLSQP",
            bounds=[(1 - MAX_MOVE, 1 + MAX_MOVE)] * len(budgets),
            constraints={
                "type": "eq",
                "fun": lambda multiples: shares @ multiples - 1,
                "jac": lambda _: shares,
            },
        ).x
        for start in (current, *corners)
    ]
    return max([current, *(plan for plan in found if abs(shares @ plan - 1) < 1e-6)], key=gain)
