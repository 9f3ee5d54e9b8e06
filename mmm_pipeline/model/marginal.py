"""The distribution of the outcome, with the baseline integrated out. `baseline.py` has the algebra."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from .baseline import MISSING_SD, Array, Noise, gram_matrix, rotate, variances, without_departures
from .compiled.cosine_transform import CosineTransform
from .design import Design
from .outcome import draw_baseline


def observe_outcome(design: Design, media: Array, added: Array, noise: Noise, precision: Array) -> None:
    """Observe the (geo, week) outcome: `media`, the share of demand that terms have `added`, and the baseline.

    `precision` is that of the prior on each coefficient of the baseline's regression.
    """
    model = pm.modelcontext(None)
    data = SimpleNamespace(**{name: model[name] for name in design.data})
    pm.CustomDist(
        "outcome",
        media,
        added,
        model["missing_outcome"],
        precision,
        *vars(noise).values(),
        logp=partial(_log_density, data, not design.panel.is_national),
        random=partial(_draw, design),
        signature="(g,w),(g,w),(m),(k),(p),(p),(p),(p)->(g,w)",
        observed=data.observed_outcome,
        dims=("geo", "week"),
    )


def _log_density(
    data: Any,
    by_geo: bool,
    outcome: Array,
    media: Array,
    added: Array,
    missing: Array,
    prior: Array,
    *noise: Array,
) -> Array:
    """Return the log density, up to a constant."""
    residual = (outcome - media) / data.demand - data.prior_mean - added
    residual = residual.ravel()[data.missing_cell].inc(MISSING_SD * missing).reshape(residual.shape)
    if by_geo:
        residual = rotate(data, without_departures(data, residual))
    spectrum = CosineTransform().make_node(residual, data.basis).out.ravel()
    by_band = 1 / variances(Noise(*noise), data.band_cosines, data.band_level, data.band_loading).ravel()
    precision = by_band[data.band]
    gram = gram_matrix(pt, data, by_band, prior)

    # The mean minimises the squares, so no gradient flows through it, and the log determinant's gradient
    # is the inverse. Stating both is several times cheaper than differentiating the factorisation.
    factor = pt.linalg.cholesky(disconnected_grad(gram))
    whitener = pt.linalg.solve_triangular(factor, pt.eye(factor.shape[0]), lower=True)
    inverse = whitener.T @ whitener
    mean = inverse @ (data.regressors @ disconnected_grad(precision * spectrum))
    tangent = (inverse * gram).sum()
    log_determinant = 2 * pt.log(pt.diagonal(factor)).sum() + tangent - disconnected_grad(tangent)

    squares = ((spectrum - mean @ data.regressors) ** 2 * precision).sum() + (mean**2 * prior).sum()
    log_precisions = (data.band_size * pt.log(by_band)).sum() + pt.log(prior).sum()
    barrier = _positive_baseline(media.sum(axis=0) / data.ceiling)
    return barrier - 0.5 * (squares + log_determinant - log_precisions)


def _positive_baseline(media_share: Array) -> Array:
    """Count against media explaining nearly all of a week's outcome.

    The tail is heavy, so that decisive evidence can overrule it and the release gate can say so.
    """
    excess = pt.maximum(media_share - 0.7, 0) / 0.15
    return -10 * pt.log1p((excess**4).sum() / 10)


def _draw(
    design: Design,
    media: Array,
    added: Array,
    _missing: Array,
    prior: Array,
    *noise: Array,
    rng: Any,
    size: Any = None,
) -> Array:
    """Draw an outcome with a fresh baseline, which was integrated out and so has no value in a trace."""
    batch = np.broadcast_shapes(media.shape[:-2], () if size is None else tuple(size))
    prior, *processes = (np.broadcast_to(each, (*batch, each.shape[-1])) for each in (prior, *noise))
    return (draw_baseline(design, Noise(*processes), prior, rng) + added) * design.outcome.demand + media
