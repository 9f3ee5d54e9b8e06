"""Priors, as tables of quantiles.

The sampler draws a standard normal score for each parameter, and the table gives the value at that score. A
prior is thus data: it can take any shape, or fix its parameter, with no new compile.
"""

import json
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from ..config.model import ModelSettings, PriorSetting
from ..errors import InputError
from ..panel import Floats

type Link = Literal["log", "logit", "identity"]

KNOTS = np.linspace(-4.0, 4.0, 65)
LEVELS = tuple(NormalDist().cdf(knot) for knot in KNOTS)
FRACTIONS = frozenset(
    {"carryover", "demand_power", "trend_memory", "frequency_power", "s_shape", "driven_share"}
)

# Median, and SD of the log (of the logit for a fraction). None has a unit; docs/model.md gives the reasons.
DEFAULTS = {
    "carryover": (0.35, 0.85),
    "delay": (1.0, 0.8),
    "half_saturation": (1.5, 0.75),
    "slope": (1.1, 0.25),
    "s_shape": (0.001, 0.1),
    # A wider prior on the drift makes a funnel that takes five times as long to sample.
    "drift": (0.55, 0.25),
    "jump": (1.0, 0.7),
    "frequency_power": (0.5, 1.2),
    "geo_spread": (0.2, 0.6),
    "demand_power": (0.5, 1.6),
    "noise": (0.04, 1.0),
    "trend": (0.03, 1.0),
    "trend_memory": (0.65, 0.9),
    "slow_trend": (0.02, 1.0),
    "roas_spread": (0.7, 0.3),
    "season": (0.04, 0.8),
    "controls": (0.04, 0.8),
    "holidays": (0.01, 0.8),
    "signed_effect": (0.02, 1.2),
    "shared_bias": (0.08, 0.5),
    "channel_bias": (0.002, 1.1),
    "own_bias": (1.0, 1.0),
    "shifted_bias": (0.035, 0.5),
    "organic_share": (0.02, 1.2),
}
# Where spend shows no sign of following demand, the bias terms shrink and history is trusted with more. Where it
# does, a hidden driver could pass for a convex curve or a very strong channel.
UNCONFOUNDED = {
    "shared_bias": (0.004, 0.5),
    "shifted_bias": (0.002, 0.5),
    "own_bias": (0.5, 0.5),
    "s_shape": (0.25, 2.6),
    "half_saturation": (1.25, 1.1),
    "carryover": (0.3, 1.1),
    "roas_spread": (0.8, 0.25),
}
PAID_SHARE = 0.2  # of the outcome, at the centre of the prior on ROAS
ROAS_LEVEL_SD = 0.7  # of the score around which the channels' scores scatter
COOLDOWN_SE = 0.1  # of a carryover that a test measured, where it states no error
# Below this score the log of ROAS falls this much faster. The offset keeps its mean where it was.
_TAIL_START, _TAIL_SLOPE, _TAIL_OFFSET = -1.5, 4.0, 0.3
WALK = KNOTS  # the quantiles of a drifting effect's step, before it is scaled
_EDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Parameter:
    """A parameter's dimensions and prior. With no table, the prior is standard normal.

    `quantiles` has the dimensions and then one axis over `KNOTS`, on the scale of the `link`.
    """

    dims: tuple[str, ...]
    quantiles: Floats | None = None
    link: Link = "identity"

    @property
    def table(self) -> Floats:
        """The quantiles with one row for each element."""
        return np.reshape(KNOTS if self.quantiles is None else self.quantiles, (-1, len(KNOTS)))

    def at(self, score: Floats) -> Floats:
        """Return the values at (draw, ...) scores."""
        if self.quantiles is None:
            return score
        position = (score.reshape(len(score), -1) - KNOTS[0]) / (KNOTS[1] - KNOTS[0])
        left = position.astype(int).clip(0, len(KNOTS) - 2)
        low, high = (self.table[np.arange(len(self.table)), left + step] for step in (0, 1))
        value = (low + (high - low) * (position - left)).reshape(score.shape)
        return {"identity": value, "log": np.exp(value), "logit": 1 / (1 + np.exp(-value))}[self.link]

    def score_of(self, value: Floats) -> Floats:
        """Return the scores at (draw, ...) values. A fixed parameter's score is zero."""
        from scipy.interpolate import make_interp_spline

        if self.quantiles is None or not value.size:
            return value
        columns = linked(self.link, value).reshape(len(value), -1).T
        scores = [
            make_interp_spline(knots, KNOTS[first], k=1)(column) if len(knots) > 1 else 0 * column
            for column, (knots, first) in zip(
                columns, (np.unique(row, return_index=True) for row in self.table), strict=True
            )
        ]
        return np.transpose(scores).reshape(value.shape)


def link_of(name: str) -> Link:
    return "logit" if name in FRACTIONS else "log"


def linked(link: Link, values: Floats) -> Floats:
    if link == "logit":
        values = np.clip(values, _EDGE, 1 - _EDGE)
        return np.log(values / (1 - values))
    return np.log(values) if link == "log" else values


def along(name: str, dim: str, rows: list[Floats]) -> Parameter:
    """Return a parameter with one row of quantiles for each place along `dim`."""
    return Parameter((dim,), np.reshape(rows, (-1, len(KNOTS))), link_of(name))


def scalar(name: str, quantiles: Floats) -> Parameter:
    return Parameter((), quantiles, link_of(name))


def normal_on_log_scale(name: str, median: float, sd: float) -> Floats:
    return linked(link_of(name), np.array(median)) + sd * KNOTS


def fixed_at(name: str, value: float) -> Floats:
    return normal_on_log_scale(name, value, 0.0)


def quantiles_of(
    name: str, settings: ModelSettings, channel: str | None = None, confounding: float = 1.0
) -> Floats:
    """Return the parameter's log, or logit, at each of `KNOTS`."""
    if stated := settings.prior_of(name, channel):
        return stated_quantiles(name, stated)
    wary, trusting = (normal_on_log_scale(name, *each[name]) for each in (DEFAULTS, DEFAULTS | UNCONFOUNDED))
    return confounding * wary + (1 - confounding) * trusting


def stated_quantiles(name: str, prior: PriorSetting) -> Floats:
    top = 1.0 if name in FRACTIONS else np.inf
    if prior.between is None:
        from .distributions import cut_quantiles

        return linked(link_of(name), cut_quantiles(name, json.dumps(prior.distribution, sort_keys=True), top))
    low, high = prior.between
    if high > top or low < high == top:
        raise InputError(
            f"mmm.yaml: the prior on {name} reaches {high:g}. Keep it between 0 and 1, as with 0.95."
        )
    if high == 0 and name not in FRACTIONS:
        raise InputError(f"mmm.yaml: the prior on {name} is 0. Keep it above 0.")
    ends = linked(link_of(name), np.array(prior.between))
    return ends.mean() + (ends[1] - ends[0]) / 2 / NormalDist().inv_cdf((1 + prior.mass) / 2) * KNOTS


def default_roas(centre: float, confounding: float) -> Floats:
    """Return a log-normal. Without confounding its lower tail reaches toward zero, since some channels do nothing."""
    tail = _TAIL_SLOPE * np.logaddexp(0, 3 * (_TAIL_START - KNOTS)) / 3
    return normal_on_log_scale("roas", centre, 1.0) + (1 - confounding) * (_TAIL_OFFSET - tail)
