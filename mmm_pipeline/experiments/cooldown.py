"""The shape of a test's effect: how it builds in the warm-up and fades in the cooldown."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..panel import Floats
from .counterfactual import Counterfactual

PLATEAU = 0.9
_CARRYOVERS = np.arange(0.01, 0.96, 0.02)
_CLEAR_EFFECT = 3.0


@dataclass(frozen=True, eq=False)
class Shape:
    """A posterior over the weekly carryover, and how far the effect had built when the spend change ended."""

    chance: Floats
    built: Floats
    seen: Floats

    @property
    def carryover(self) -> float:
        return float(self.chance @ _CARRYOVERS)

    @property
    def carryover_se(self) -> float:
        return float(np.sqrt(self.chance @ (_CARRYOVERS - self.carryover) ** 2 + 0.01**2))

    @property
    def chance_in_warm_up(self) -> float:
        return float(self.chance @ (self.built < PLATEAU))

    @property
    def share_read(self) -> float:
        """The share of the whole effect that fell inside the read."""
        return float(self.chance @ self.seen)


def weeks_to_settle(carryover: float) -> int:
    """The weeks that an effect takes to reach its plateau, or to fade as far."""
    return int(np.ceil(np.log(1 - PLATEAU) / np.log(np.clip(carryover, 1e-3, 0.99)) - 1e-9))


def fit_shape(fitted: Counterfactual, push: Floats, read: int, periods_a_week: int) -> Shape | None:
    """Fit geometric carryover to the weekly gaps, given the size of the spend change in each period.

    None where the effect is too faint, or the read too short, to have a shape.
    """
    weeks = -(-read // periods_a_week)
    if weeks < 2:
        return None
    sums = np.zeros((weeks, len(push)))
    sums[np.arange(read) // periods_a_week, fitted.history + np.arange(read)] = 1
    # A last week that is cut short sees only its share of what earlier weeks carry into it.
    weekly_push, length = sums @ push, sums.sum(axis=1) / periods_a_week
    fading = (1 - _CARRYOVERS[:, None]) * _CARRYOVERS[:, None] ** np.arange(weeks)
    whole = np.array([np.convolve(shares, weekly_push)[:weeks] for shares in fading])
    own = (1 - _CARRYOVERS[:, None]) * weekly_push
    paths = own + (whole - own) * length
    precision = np.linalg.pinv(fitted.covariance(sums), hermitian=True)
    information = np.maximum(np.einsum("aw,wv,av->a", paths, precision, paths), 1e-300)
    clarity = paths @ precision @ (sums @ fitted.gap) / np.sqrt(information)
    if clarity.max() < _CLEAR_EFFECT and clarity.min() > -_CLEAR_EFFECT:
        return None
    weeks_on = weekly_push.sum() / weekly_push.max()
    return Shape(special.softmax(clarity**2 / 2), 1 - _CARRYOVERS**weeks_on, paths.sum(1) / weekly_push.sum())
