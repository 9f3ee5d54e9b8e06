"""The default priors, and users' own, as tables from a standard normal score to the parameter."""

import json
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np

from ..config.model import ModelSettings, PriorSetting
from ..errors import InputError
from ..panel import Floats
from .parameters import FRACTIONS, KNOTS

# Median, and SD of the log (of the logit for a fraction). None has a unit; docs/model.md gives the reasons.
DEFAULTS = {
    "carryover": (0.35, 0.85),
    "delay": (1.0, 0.8),
    "half_saturation": (1.5, 0.75),
    "slope": (1.1, 0.25),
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
PAID_SHARE = 0.2  # of the outcome, at the centre of the prior on ROAS
COOLDOWN_SE = 0.1  # of a carryover that a test measured, where it states no error
_EDGE = 1e-6


def normal_on_log_scale(name: str, median: float, sd: float) -> Floats:
    return _unconstrained(name, np.array(median)) + sd * KNOTS


def knots_of(name: str, settings: ModelSettings, channel: str | None = None) -> Floats:
    """The parameter's log, or logit, at each of `KNOTS`."""
    stated = settings.prior_of(name, channel)
    return stated_knots(name, stated) if stated else normal_on_log_scale(name, *DEFAULTS[name])


def stated_knots(name: str, prior: PriorSetting) -> Floats:
    top = 1.0 if name in FRACTIONS else np.inf
    if prior.between is None:
        from .distributions import quantiles

        levels = tuple(NormalDist().cdf(knot) for knot in KNOTS)
        return _unconstrained(
            name, quantiles(name, json.dumps(prior.distribution, sort_keys=True), levels, top)
        )
    low, high = prior.between
    if high > top or low < high == top:
        raise InputError(
            f"mmm.yaml: the prior on {name} reaches {high:g}. Keep it between 0 and 1, as with 0.95."
        )
    if high == 0 and name not in FRACTIONS:
        raise InputError(f"mmm.yaml: the prior on {name} is 0. Keep it above 0.")
    ends = _unconstrained(name, np.array(prior.between))
    return ends.mean() + (ends[1] - ends[0]) / 2 / NormalDist().inv_cdf((1 + prior.mass) / 2) * KNOTS


def prior_table(knots: Iterable[Floats]) -> Floats:
    """(intercept or gradient, parameter, stretch between knots), as `parameters.unpack` reads it."""
    values = np.array(list(knots))
    gradient = np.diff(values) / np.diff(KNOTS)
    return np.array([values[:, :-1] - gradient * KNOTS[:-1], gradient])


def _unconstrained(name: str, values: Floats) -> Floats:
    if name not in FRACTIONS:
        return np.log(values)
    values = np.clip(values, _EDGE, 1 - _EDGE)
    return np.log(values / (1 - values))
