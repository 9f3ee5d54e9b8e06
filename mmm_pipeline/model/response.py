"""The one response function, behind the sales likelihood, the anchors, ROAS and the plan.

`xp` is `pytensor.tensor` in the sampled graph and `numpy` afterwards, where parameters gain a leading axis
of draws. The curves are PyMC-Marketing's, and tests hold them equal; its own functions take only symbolic
tensors, so a stored fit could not answer a what-if with them short of importing PyMC and compiling.
"""

from dataclasses import dataclass, fields
from math import log
from typing import Any

type Array = Any  # a NumPy array or a PyTensor variable

_TINY = 1e-12


@dataclass(frozen=True)
class Curves:
    """Each channel's response, on the axis after the draws. A feature that is switched off is None."""

    lag_weights: Array  # (channel, lag), adding up to one
    half_saturation: Array
    squared: Array  # 1 where the Hill slope is 2 and 0 where it is 1, which need no powers
    demand_power: Array  # one per draw: 0 is additive and 1 is multiplicative
    slope: Array | None = None  # any Hill slope, in place of `squared`
    geo_effect: Array | None = None  # (channel, geo)
    frequency_power: Array | None = None
    logistic: Array | None = None  # 1 where the curve is logistic, not Hill

    def pick(self, channel: Array, geo: Array) -> "Curves":
        """The curves of the listed pairs of channel and geo, as if each were a national channel."""
        by_channel = {
            field.name: values[..., channel, :] if field.name == "lag_weights" else values[..., channel]
            for field in fields(self)
            if field.name not in ("demand_power", "geo_effect")
            and (values := getattr(self, field.name)) is not None
        }
        effect = None if self.geo_effect is None else self.geo_effect[..., channel, geo][..., None]
        return Curves(demand_power=self.demand_power, geo_effect=effect, **by_channel)


@dataclass(frozen=True)
class Cells:
    """Where a response is wanted. Every array broadcasts to (channel, geo, week)."""

    exposure: Array  # with a last axis of lags, and in units of the channel's usual active week
    size: Array  # the geo's mean outcome
    log_demand: Array  # the demand that season, trend and controls predict, against that mean
    log_frequency: Array | None = None  # lagged like the exposure


def lag_weights(
    xp: Any, carryover: Array, in_reach: Array, delay: Array | None, delayed: Array | None
) -> Array:
    """Geometric carryover, or where `delayed` is 1 a bell that peaks `delay` weeks on."""
    distance = xp.arange(in_reach.shape[-1])
    if delay is not None and delayed is not None:
        distance = xp.where(delayed[:, None], (distance - delay[..., None]) ** 2, distance)
    weights = (xp.exp(distance * xp.log(carryover)[..., None]) + _TINY) * in_reach
    return weights / weights.sum(axis=-1, keepdims=True)


def carry_over(xp: Any, curves: Curves, cells: Cells) -> Array:
    exposure = cells.exposure
    if curves.frequency_power is not None:
        exposure = exposure * xp.exp(_per_cell(curves.frequency_power)[..., None] * cells.log_frequency)
    return xp.matvec(exposure, curves.lag_weights[..., None, :])


def saturate(xp: Any, curves: Curves, stock: Array) -> Array:
    """The share of its largest effect that a carried-over `stock` of exposure has."""
    relative = (stock + _TINY) * _per_cell(1 / curves.half_saturation)
    if curves.slope is None:
        odds = relative * (1 + _per_cell(curves.squared) * (relative - 1))
    else:
        odds = xp.exp(_per_cell(curves.slope) * xp.log(relative))
    effect = odds / (1 + odds)
    if curves.logistic is not None:
        effect = xp.where(_per_cell(curves.logistic), xp.tanh(log(3) / 2 * relative), effect)
    return effect


def demand_scale(xp: Any, curves: Curves, cells: Cells) -> Array:
    return cells.size * xp.exp(_per_cell(curves.demand_power[..., None]) * cells.log_demand)


def respond(xp: Any, curves: Curves, cells: Cells, stock: Array) -> Array:
    """The outcome from a carried-over `stock` of exposure, for a coefficient of one."""
    effect = saturate(xp, curves, stock)
    if curves.geo_effect is not None:
        effect = effect * curves.geo_effect[..., None]
    return effect * demand_scale(xp, curves, cells)


def response(xp: Any, curves: Curves, cells: Cells) -> Array:
    return respond(xp, curves, cells, carry_over(xp, curves, cells))


def over_weeks(xp: Any, curves: Curves, saturated: Array, scale: Array) -> Array:
    """(channel, geo): the sum of `respond` from its two factors, without an array of their product."""
    return xp.vecdot(saturated, scale) * (1.0 if curves.geo_effect is None else curves.geo_effect)


def solve_coefficient(roas: Array, spend: Array, unit_response: Array) -> Array:
    """The coefficient under which the channel's history, by geo, returns `roas` on its `spend`."""
    return roas * spend / unit_response.sum(axis=-1)


def replayed(xp: Any, curves: Curves, coefficient: Array, cells: Cells, rows: Any) -> Array:
    """Each experiment's result: a weighted sum of the responses in its rows, which are adjacent."""
    unit = response(xp, curves.pick(rows.channel, rows.geo), cells)[..., 0, 0]
    running = xp.cumsum(unit * coefficient[..., rows.channel] * rows.weight, axis=-1)
    return running[..., rows.last] - running[..., rows.before_first]


def _per_cell(values: Array) -> Array:
    return values[..., None, None]
