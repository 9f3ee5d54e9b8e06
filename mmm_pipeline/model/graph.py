"""The PyMC model, with every array as free-shaped data, and its log density as one function."""

from collections.abc import Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.gradient import disconnected_grad
from pytensor.graph import graph_replace

from .baseline import gram_matrix, rotate, variances, without_departures
from .convolution import Convolution
from .cosine_transform import CosineTransform
from .parameters import Structure, curves_of, noise_of, prior_precisions, scores_at, unexplained, unpack
from .response import (
    Array,
    Cells,
    Curves,
    carry_over,
    demand_scale,
    over_weeks,
    replayed,
    saturate,
    solve_coefficient,
)
from .schema import INTEGERS, MISSING_SD, ROAS_LEVEL_SD, shapes


class _Tensors:
    """`pytensor.tensor`, with quicker products: its own make a BLAS call for each row."""

    def __getattr__(self, name: str) -> Any:
        return getattr(pt, name)

    def vecdot(self, left: Array, right: Array) -> Array:
        return (left * right).sum(axis=-1)

    def matvec(self, lagged: Array, weights: Array) -> Array:
        """The history comes as plain series with a lag axis of length one, and is lagged inside the product."""
        if lagged.type.shape[-1] == 1:
            return Convolution()(lagged[..., 0], weights[:, 0])
        return self.vecdot(lagged, weights[..., None, :])


xp = _Tensors()
_SHAPE = ("half_saturation", "squared", "slope", "logistic")


def build_model(structure: Structure) -> pm.Model:
    with pm.Model(check_bounds=False) as model:
        data = SimpleNamespace(**{name: _data(name, shape) for name, shape in shapes(structure).items()})
        scores = scores_at(xp, _sizes(data), pm.Flat("point", shape=(data.score_count[0],)))
        values = unpack(xp, structure, _sizes(data), scores, data.prior_table)
        pm.Potential("priors", _prior_density(scores, values, data))

        curves = curves_of(xp, values, data)
        coefficient, media = _media(curves, values["roas"], data)
        pm.Potential("positive_baseline", _positive_baseline(media.sum(axis=0) / data.ceiling))
        residual = unexplained(xp, values, data, media)
        pm.Potential("outcome", _outcome_density(structure, residual, values, data))

        result = replayed(xp, curves, coefficient, _cells(data, "replay"), data)
        log_result = pt.log(pt.maximum(result, 1e-300))
        seen = pt.switch(
            pt.eq(data.link, 1), result, pt.switch(pt.eq(data.link, 0), log_result, pt.exp(-log_result))
        )
        pm.Potential("anchors", _measured(seen, data.anchor_estimate, data.anchor_se))
        cooldown = values["carryover"][data.cooldown_channel]
        pm.Potential("cooldowns", _measured(cooldown, data.cooldown_estimate, data.cooldown_se))
    return model


def density_function(structure: Structure) -> Any:
    """A Numba function from a point and the arrays of `shapes`, in order, to the density and its gradient."""
    model = build_model(structure)
    inputs = {model[name]: model[name].type(name=name) for name in shapes(structure)}
    density = graph_replace(model.logp(), inputs, strict=False)
    (point,) = model.value_vars
    mode = pytensor.compile.get_mode("NUMBA").including(
        "local_remove_all_assert", "local_remove_check_parameter"
    )
    outputs: list[Any] = [density, pt.grad(density, point)]
    return pytensor.function(
        [point, *inputs.values()], outputs, mode=mode, on_unused_input="ignore"
    ).vm.jit_fn


def _data(name: str, shape: tuple[int | None, ...]) -> Array:
    example = np.ones([size or 2 for size in shape], dtype="int64" if name in INTEGERS else "float64")
    return pm.Data(name, example, shape=shape)


def _sizes(data: SimpleNamespace) -> dict[str, Any]:
    return {
        "channel": data.spend.shape[0],
        "geo": data.target.shape[0],
        "process": data.band_loading.type.shape[1],
        "scale": data.scale_map.shape[1],
        "signed": data.signed.shape[0],
        "missing": data.missing.shape[0],
        "one": 1,
    }


def _cells(data: SimpleNamespace, prefix: str) -> Cells:
    names = ("exposure", "size", "log_demand", "log_frequency")
    return Cells(*(getattr(data, f"{prefix}_{name}") for name in names))


def _media(curves: Curves, roas: Array, data: SimpleNamespace) -> tuple[Array, Array]:
    """The coefficients, and the (geo, week) outcome from all channels.

    These are sums of `response`, with its factors taken outside, so that few arrays have a value for each cell.
    """
    cells = _cells(data, "history")
    level, scale = _saturated(curves, carry_over(xp, curves, cells)), demand_scale(xp, curves, cells)
    coefficient = solve_coefficient(roas, data.spend, over_weeks(xp, curves, level, scale))
    by_geo = coefficient[:, None] * (1.0 if curves.geo_effect is None else curves.geo_effect)
    return coefficient, (level * by_geo[..., None]).sum(axis=0) * scale[0]


def _saturated(curves: Curves, stock: Array) -> Array:
    """As one operation, whose gradient works the curve out again in place of storing its five steps."""
    used = {name: value for name in _SHAPE if (value := getattr(curves, name)) is not None}
    inner_stock, *inner = (value.type() for value in (stock, *used.values()))
    level = saturate(xp, replace(curves, **dict(zip(used, inner, strict=True))), inner_stock)
    return OpFromGraph([inner_stock, *inner], [level], inline=False, on_unused_input="ignore")(
        stock, *used.values()
    )


def _measured(truth: Array, estimate: Array, se: Array) -> Array:
    """Not a `pm.Normal`, for which PyMC would copy the whole response, so that it ran twice."""
    return -0.5 * (((truth - estimate) / se) ** 2).sum()


def _prior_density(scores: Array, values: Mapping[str, Array], data: SimpleNamespace) -> Array:
    """Standard normal, but pooled channels' log ROAS scatter around a common level, integrated out here."""
    pooled = scores[: data.pooled.shape[0]] * data.pooled
    count, spread = data.pooled.sum(), values["roas_spread"][0] ** 2
    of_mean = spread + count * ROAS_LEVEL_SD**2
    squares = ((pooled**2).sum() - ROAS_LEVEL_SD**2 * pooled.sum() ** 2 / of_mean) / spread
    pooling = squares + (count - 1) * pt.log(spread) + pt.log(of_mean)
    return -0.5 * ((scores**2).sum() - (pooled**2).sum() + pooling)


def _positive_baseline(media_share: Array) -> Array:
    """Counts against media explaining nearly all of a week's outcome.

    The tail is heavy, so that decisive experiments can overrule it and the release gate can say so.
    """
    excess = pt.maximum(media_share - 0.7, 0) / 0.15
    return -10 * pt.log1p((excess**4).sum() / 10)


def _outcome_density(structure: Structure, residual: Array, values: Mapping[str, Array], data: Any) -> Array:
    residual = (
        residual.ravel()[data.missing].inc(MISSING_SD * values["missing_outcome"]).reshape(residual.shape)
    )
    if structure.geos:
        residual = rotate(data, without_departures(xp, data, residual))
    spectrum = CosineTransform().make_node(residual, data.basis).out.ravel()
    by_band = 1 / variances(noise_of(values), data.band_cosines, data.band_level, data.band_loading).ravel()
    precision = by_band[data.band]
    prior = prior_precisions(xp, values, data.base_scale, data.scale_map)
    gram = gram_matrix(pt, data, by_band, prior)

    # The mean minimises the squares, so no gradient flows through it, and the log determinant's gradient
    # is the inverse. Stating both is several times cheaper than differentiating the factorisation.
    factor = pt.linalg.cholesky(disconnected_grad(gram))
    whitener = pt.linalg.solve_triangular(factor, pt.eye(factor.shape[0]), lower=True)
    inverse = whitener.T @ whitener
    mean = inverse @ (data.terms @ disconnected_grad(precision * spectrum))
    tangent = (inverse * gram).sum()
    log_determinant = 2 * pt.log(pt.diagonal(factor)).sum() + tangent - disconnected_grad(tangent)

    squares = ((spectrum - mean @ data.terms) ** 2 * precision).sum() + (mean**2 * prior).sum()
    log_precisions = (data.band_size * pt.log(by_band)).sum() + pt.log(prior).sum()
    return -0.5 * (squares + log_determinant - log_precisions)
