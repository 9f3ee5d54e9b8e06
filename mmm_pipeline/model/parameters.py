"""From the sampler's standard normal scores to the model's parameters.

A prior is a table from a score to the log, or the logit, of its parameter. Priors are thus data: any of
them can change, or pin its parameter to one value, with no new compile.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .baseline import Noise
from .response import Array, Curves, lag_weights

KNOTS = np.linspace(-4.0, 4.0, 65)
FRACTIONS = frozenset({"carryover", "demand_power", "trend_memory", "frequency_power"})


@dataclass(frozen=True)
class Structure:
    """What changes the compiled graph. Sizes, anchors, priors and the other settings do not."""

    geos: bool
    extras: bool  # free Hill slopes, logistic curves, delayed carryover, frequency, or controls with a sign

    def blocks(self) -> dict[str, str]:
        """The parameters that have a prior table, in order, each with the dimension that it runs along."""
        blocks = dict.fromkeys(["roas", "carryover", "half_saturation"], "channel")
        blocks |= dict.fromkeys(["noise", "trend", "trend_memory", "slow_trend"], "process")
        blocks |= {"demand_power": "one", "roas_spread": "one", "term_scale": "scale"}
        if self.extras:
            blocks |= dict.fromkeys(["slope", "delay", "frequency_power"], "channel") | {
                "signed_effect": "signed"
            }
        if self.geos:
            blocks["geo_spread"] = "channel"
        return blocks

    def scores(self) -> dict[str, tuple[str, ...]]:
        """The parameters that are used as they are sampled. They follow the blocks."""
        scores: dict[str, tuple[str, ...]] = {"geo_score": ("channel", "geo")} if self.geos else {}
        return scores | {"missing_outcome": ("missing",)}


def scores_at(xp: Any, sizes: Mapping[str, Any], point: Array) -> Array:
    """The scores at a point in the sampler's own space.

    The data fix the joint size of the noise and the quick trend, and hardly their ratio, which makes a bent
    ridge of their scores. So the sampler moves along the size and the ratio. That is a shear, with no Jacobian.
    """
    start, count = 3 * sizes["channel"], sizes["process"]
    size, ratio = point[..., start : start + count], point[..., start + count : start + 2 * count]
    noise = size - 0.5 * xp.log1p(0.4 * xp.exp(2 * ratio))
    return xp.concatenate(
        [point[..., :start], noise, noise + ratio, point[..., start + 2 * count :]], axis=-1
    )


def unpack(
    xp: Any, structure: Structure, sizes: Mapping[str, Any], scores: Array, table: Array
) -> dict[str, Array]:
    """Every parameter by name. `table` is (intercept or gradient, parameter, stretch between knots)."""
    start = table.shape[1]
    tabled = scores[..., :start]
    stretch = xp.clip((tabled - KNOTS[0]) / (KNOTS[1] - KNOTS[0]), 0, len(KNOTS) - 2).astype("int64")
    entry = xp.arange(start) * (len(KNOTS) - 1) + stretch
    odds = xp.exp(table[0].ravel()[entry] + table[1].ravel()[entry] * tabled)
    values, at = {}, 0
    for name, dim in structure.blocks().items():
        block = odds[..., at : at + sizes[dim]]
        values[name] = block / (1 + block) if name in FRACTIONS else block
        at = at + sizes[dim]
    for name, dims in structure.scores().items():
        shape = [sizes[dim] for dim in dims]
        count = shape[0] * shape[1] if len(shape) == 2 else shape[0]
        values[name] = scores[..., start : start + count].reshape((*scores.shape[:-1], *shape))
        start = start + count
    return values


def curves_of(xp: Any, values: Mapping[str, Array], kinds: Any) -> Curves:
    extras = "delay" in values
    geo_effect = None
    if "geo_spread" in values:
        geo_effect = xp.exp(values["geo_spread"][..., None] * values["geo_score"])
    return Curves(
        lag_weights=lag_weights(xp, values["carryover"], kinds.in_reach, values.get("delay"), kinds.delayed),
        half_saturation=values["half_saturation"],
        squared=kinds.squared,
        slope=values.get("slope"),
        demand_power=values["demand_power"][..., 0],
        geo_effect=geo_effect,
        frequency_power=values.get("frequency_power"),
        logistic=kinds.logistic if extras else None,
    )


def noise_of(values: Mapping[str, Array]) -> Noise:
    return Noise(values["noise"], values["trend"], values["trend_memory"], values["slow_trend"])


def prior_precisions(xp: Any, values: Mapping[str, Array], base_scale: Array, scale_map: Array) -> Array:
    """Of each linear coefficient, whose prior SD is its base times the learned scales that it maps to."""
    return xp.exp(-2 * xp.vecdot(scale_map, xp.log(values["term_scale"])[..., None, :])) / base_scale**2


def unexplained(xp: Any, values: Mapping[str, Array], data: Any, media: Array) -> Array:
    """(geo, week): what the baseline must explain, as a share of predicted demand, less its prior mean."""
    residual = data.target - media / data.demand
    if "signed_effect" in values:
        residual = residual - (values["signed_effect"][..., None, None] * data.signed).sum(axis=-3)
    return residual
