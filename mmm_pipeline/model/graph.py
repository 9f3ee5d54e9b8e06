"""The PyMC model.

    outcome ~ baseline + Σ coefficient × effect × saturation(carryover(exposure))

`effect` is the product of the terms' factors. ROAS is the parameter, and the coefficient is solved from it.
"""

from collections.abc import Iterator, Sequence
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.xtensor import as_xtensor

from .baseline import Array, Noise, prior_precisions, ridge
from .compiled.convolution import Convolution
from .compiled.interpolation import Interpolation
from .curves import Curve, driven_ratio, normalised
from .design import Design
from .marginal import observe_outcome
from .priors import KNOTS, ROAS_LEVEL_SD, Parameter

CELL = ("channel", "geo", "week")


def build_model(design: Design) -> pm.Model:
    """Return the model with the design's data. Every size is free, so one compiled graph serves any panel."""
    single = {"one", "geo"} if design.panel.is_national else {"one"}
    with pm.Model(coords=design.coords, check_bounds=False) as model:
        for name, data in design.data.items():
            shape = [1 if dim in single else None for dim in data.dims]
            pm.Data(name, data.values, dims=data.dims, shape=shape)
        add_priors(design)
        named = _with_named_dimensions(model)

        lag_weights = pm.Deterministic("lag_weights", _lag_weights(design), dims=("channel", "lag"))
        log_effects = [
            _on(CELL, found) for term in design.terms if (found := term.log_effect(named)) is not None
        ]
        media = add_media(design, lag_weights, log_effects)

        shares = [
            _on(CELL[1:], found) for term in design.terms if (found := term.baseline(named)) is not None
        ]
        precision = prior_precisions(pt, model["term_scale"], model["base_scale"], model["scale_map"])
        added = sum(shares, start=pt.zeros_like(model["demand"]))
        observe_outcome(design, media, added, Noise.of(model), precision)

        add_anchors(design, lag_weights, log_effects)
    return model


def add_priors(design: Design) -> None:
    """Add every parameter. Each is its prior's quantile at a standard normal score."""
    model, remaining = pm.modelcontext(None), dict(design.parameters)

    def add(name: str, score: Array | None = None) -> Array:
        return _parameter(name, remaining.pop(name), score)

    # Channels on the default prior scatter around a common level, so a test of one informs the others.
    level, spread, pooled = add("roas_level"), add("roas_spread"), model["pooled"]
    scatter = pt.where(pooled, spread, 1.0)
    add("roas", pm.Normal("roas_score", pooled * ROAS_LEVEL_SD * level, scatter, dims="channel"))

    # These two give the noise and the quick trend independent scores, along axes that are easier to sample.
    ratio = pm.Normal("noise_ratio", 0, np.sqrt(2), dims="process")
    size = pm.Normal("noise_size", ridge(pt, ratio) - ratio / 2, np.sqrt(0.5), dims="process")
    add("noise", size - ridge(pt, ratio))
    add("trend", size - ridge(pt, ratio) + ratio)

    for name in list(remaining):
        add(name)


def add_media(design: Design, lag_weights: Array, log_effects: Sequence[Array]) -> Array:
    """Return the (geo, week) outcome from all channels."""
    model = pm.modelcontext(None)
    exposure = model["exposure"]
    if "frequency_power" in design.parameters:
        exposure = exposure * pt.exp(model["frequency_power"][:, None, None] * model["log_frequency"])
    saturated = _saturate(design, Convolution()(exposure, lag_weights), CELL, None)

    # The factors are applied one axis at a time, so that few arrays have a value for every cell.
    factors = [model["size"][None, :, None], *map(pt.exp, log_effects)]
    shared, steady, rest = _grouped(factors)
    saturated = saturated * rest
    unit_response = ((saturated * shared).sum(axis=2, keepdims=True) * steady).sum(axis=(1, 2))
    coefficient = pm.Deterministic(
        "coefficient", model["roas"] * model["spend"] / (unit_response + 1e-12), dims="channel"
    )
    unscaled = saturated * (coefficient[:, None, None] * steady)
    pm.Deterministic("channel_contribution", unscaled * shared, dims=CELL)
    return unscaled.sum(axis=0) * shared[0]


def add_anchors(design: Design, lag_weights: Array, log_effects: Sequence[Array]) -> None:
    """Replay each experiment as a weighted sum of rows, each a channel, geo, week and arm, and observe it."""
    model = pm.modelcontext(None)
    place = channel, geo, _ = [model[f"row_{dim}"] for dim in CELL]
    exposure = model["row_exposure"]
    if "frequency_power" in design.parameters:
        exposure = exposure * pt.exp(model["frequency_power"][channel, None] * model["row_log_frequency"])
    if design.structure.funnel:
        share = model["driven_share"][channel, None]
        exposure = exposure * driven_ratio(share, model["row_pull"], model["row_usual_pull"])
    saturated = _saturate(design, (exposure * lag_weights[channel]).sum(axis=1), ("row",), channel)
    effect = model["coefficient"][channel] * pt.exp(sum(_at(each, place) for each in log_effects))
    running = pt.cumsum(model["row_weight"] * model["size"][geo] * effect * saturated)
    result = running[model["last_row"]] - running[model["row_before"]]

    link, log_result = model["link"], pt.log(pt.maximum(result, 1e-300))
    expected = pt.where(pt.eq(link, 1), result, pt.where(pt.eq(link, 0), log_result, pt.exp(-log_result)))
    # Results of one test share errors, so each is expected given the misses of those before it.
    estimate = model["anchor_estimate"]
    expected += (model["anchor_regression"] * (estimate - expected)).sum(axis=1)
    pm.Normal("anchors", expected, model["anchor_se"], observed=estimate, dims="anchor")

    kept = model["carryover"]
    if design.structure.named_curves:
        kept = pt.where(model["named_carryover"], 1 - lag_weights[:, 0], kept)
    pm.Normal(
        "cooldowns",
        kept[model["cooldown_channel"]],
        model["cooldown_se"],
        observed=model["cooldown_estimate"],
        dims="cooldown",
    )


def _parameter(name: str, prior: Parameter, score: Array | None) -> Array:
    if prior.quantiles is None:
        return pm.Normal(name, dims=prior.dims)
    if score is None:
        score = pm.Normal(f"{name}_score", dims=prior.dims)
    position = (score.ravel() - KNOTS[0]) / (KNOTS[1] - KNOTS[0])
    value: Array = Interpolation()(position, pm.modelcontext(None)[f"{name}_quantiles"])
    value = value if score.ndim == 1 else value.reshape(score.shape)
    inverse = {"log": pt.exp, "logit": pt.sigmoid, "identity": pt.as_tensor}[prior.link]
    return pm.Deterministic(name, inverse(value), dims=prior.dims)


def _lag_weights(design: Design) -> Array:
    model = pm.modelcontext(None)
    lag_mask, impulse = model["lag_mask"], as_xtensor(model["impulse"], dims=("lag",))
    echo = 0.0
    for number, curve in enumerate(design.carryovers.curves):
        arguments = (as_xtensor(model[name], dims=("channel",)) for name in curve.arguments)
        own = _on(("channel", "lag"), curve.symbolic(impulse, *arguments))
        echo = pt.where(pt.eq(model["carryover_kind"], number)[:, None], own, echo) if number else own
    return normalised(echo, lag_mask)


def _saturate(design: Design, stock: Array, dims: tuple[str, ...], channel: Array | None) -> Array:
    """Apply each channel's curve. The stock's first axis runs over the channels, or over those in `channel`."""
    model = pm.modelcontext(None)

    def of_each(name: str) -> Array:
        return model[name] if channel is None else model[name][channel]

    def apply(curve: Curve, rows: Any) -> Array:
        arguments = (as_xtensor(of_each(name)[rows], dims=dims[:1]) for name in curve.arguments)
        return _on(dims, curve.symbolic(as_xtensor(stock[rows], dims=dims), *arguments))

    first, *others = design.saturations.curves
    saturated = apply(first, slice(None))
    for number, curve in enumerate(others, 1):
        (rows,) = pt.eq(of_each("saturation_kind"), number).nonzero()
        saturated = saturated[rows].set(apply(curve, rows))
    return saturated


def _with_named_dimensions(model: pm.Model) -> SimpleNamespace:
    dims = model.named_vars_to_dims
    return SimpleNamespace(
        **{name: as_xtensor(model[name], dims=dims.get(name, ())) for name in model.named_vars}
    )


def _on(dims: tuple[str, ...], named: Any) -> Array:
    """Return a plain tensor with these axes, of length one where it lacks the dimension."""
    named = as_xtensor(named)
    return named.values.dimshuffle([named.dims.index(dim) if dim in named.dims else "x" for dim in dims])


def _grouped(factors: Sequence[Array]) -> Iterator[Array]:
    """Multiply the factors that all channels share, those that are steady over the weeks, and the rest."""
    kinds = [0 if factor.broadcastable[0] else 1 if factor.broadcastable[2] else 2 for factor in factors]
    for kind in range(3):
        yield prod(factor for factor, own in zip(factors, kinds, strict=True) if own == kind)


def _at(factor: Array, place: Sequence[Array]) -> Array:
    return factor.squeeze()[tuple(i for i, flat in zip(place, factor.broadcastable, strict=True) if not flat)]
