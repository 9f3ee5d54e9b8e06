"""The PyMC model, with every array as free-shaped data, and its log density as one function."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.graph import graph_replace

from .baseline import normal_equations, variances
from .parameters import Structure, curves_of, noise_of, prior_precisions, scores_at, unexplained, unpack
from .response import Array, Cells, replayed, response, solve_coefficient
from .schema import INTEGERS, LAG_SECOND, MISSING_SD, ROAS_LEVEL_SD, shapes


class _Tensors:
    """`pytensor.tensor`, with quicker dot products: its own makes a BLAS call for each week."""

    def __getattr__(self, name: str) -> Any:
        return getattr(pt, name)

    def vecdot(self, left: Array, right: Array) -> Array:
        if left.ndim < 4 or left.type.shape[-2] == 1:
            return (left * right).sum(axis=-1)
        # The history is stored lag second, so both forms run along contiguous weeks. One fused loop is the
        # quicker for a single geo, and a product for each channel for many.
        if left.type.shape[1] == 1:
            return (pt.moveaxis(left, -1, 1) * pt.moveaxis(right, -1, 1)).sum(axis=1)
        channels, geos, weeks, lags = left.shape
        rows = pt.moveaxis(left, -1, 1).reshape((channels, lags, geos * weeks))
        return (right[:, 0] @ rows).reshape((channels, geos, weeks))


xp = _Tensors()


def build_model(structure: Structure) -> pm.Model:
    with pm.Model(check_bounds=False) as model:
        data = SimpleNamespace(**{name: _data(name, shape) for name, shape in shapes(structure).items()})
        scores = scores_at(xp, _sizes(data), pm.Flat("point", shape=(data.score_count[0],)))
        values = unpack(xp, structure, _sizes(data), scores, data.prior_table)
        pm.Potential("priors", _prior_density(scores, values, data))

        curves = curves_of(xp, values, data)
        unit = response(xp, curves, _cells(data, "history"))
        coefficient = solve_coefficient(values["roas"], data.spend, unit)
        media = (coefficient[:, None, None] * unit).sum(axis=0)
        pm.Potential("positive_baseline", _positive_baseline(media.sum(axis=0) / data.ceiling))
        residual = unexplained(xp, values, data, media)
        pm.Potential("outcome", _outcome_density(structure, residual, values, data))

        result = replayed(xp, curves, coefficient, _cells(data, "replay"), data)
        log_result = pt.log(pt.maximum(result, 1e-300))
        seen = pt.switch(
            pt.eq(data.link, 1), result, pt.switch(pt.eq(data.link, 0), log_result, pt.exp(-log_result))
        )
        pm.Normal("anchors", seen, data.anchor_se, observed=data.anchor_estimate)
        cooldown = values["carryover"][data.cooldown_channel]
        pm.Normal("cooldowns", cooldown, data.cooldown_se, observed=data.cooldown_estimate)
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
        "process": data.loading.type.shape[1],
        "scale": data.scale_map.shape[1],
        "signed": data.signed.shape[0],
        "missing": data.missing.shape[0],
        "one": 1,
    }


def _cells(data: SimpleNamespace, prefix: str) -> Cells:
    names = ("exposure", "size", "log_demand", "log_frequency")
    arrays = {name: getattr(data, name) for name in (f"{prefix}_{name}" for name in names)}
    return Cells(
        *(pt.moveaxis(array, 1, -1) if name in LAG_SECOND else array for name, array in arrays.items())
    )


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
    spectrum = (data.rotation @ residual @ data.basis if structure.geos else residual[0] @ data.basis).ravel()
    precision = 1 / variances(noise_of(values), data.cosines, data.level, data.loading).ravel()
    prior = prior_precisions(xp, values, data.base_scale, data.scale_map)

    # The mean minimises the squares, so no gradient flows through it, and the log determinant's gradient
    # is each row's leverage. Stating both is several times cheaper than differentiating the factorisation.
    gram, moment = normal_equations(pt, data.terms, *map(disconnected_grad, (precision, prior, spectrum)))
    factor = pt.linalg.cholesky(gram)
    whitener = pt.linalg.solve_triangular(factor, pt.eye(factor.shape[0]), lower=True)
    mean = whitener.T @ (whitener @ moment)
    leverage = ((whitener @ data.terms) ** 2).sum(axis=0) @ precision + (whitener**2).sum(axis=0) @ prior
    log_determinant = 2 * pt.log(pt.diagonal(factor)).sum() + leverage - disconnected_grad(leverage)

    squares = (spectrum - mean @ data.terms) ** 2 @ precision + mean**2 @ prior
    return -0.5 * (squares + log_determinant - pt.log(precision).sum() - pt.log(prior).sum())
