"""Reads a prior that is written in the form of PyMC-Marketing's `Prior`."""

import json
from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm
from pymc_extras.deserialize import deserialize
from pymc_extras.prior import Prior
from pymc_marketing import special_priors  # noqa: F401 (registers the flat form and the library's own priors)
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr, ndtri

from ..errors import InputError
from ..panel import Floats
from .priors import KNOTS, LEVELS, Link, Parameter, linked

# A prior is cut off at its parameter's bounds, unless that would leave less than this share of it.
MIN_MASS_INSIDE = 0.5
_DRAWS = 20_000


@cache
def cut_quantiles(name: str, description: str, top: float) -> Floats:
    """Return the quantiles of the prior in the JSON `description`, cut off at zero and at `top`."""
    try:
        prior = deserialize(json.loads(description))
        mass, found = (_exact if _is_plain(prior) else _from_draws)(prior, np.array(LEVELS), top)
    except Exception as error:  # The libraries raise many kinds for a misspelt name or a bad value.
        raise InputError(f"mmm.yaml: the prior on {name}, {description}, cannot be read: {error}") from error
    if not mass >= MIN_MASS_INSIDE:
        allowed = "above 0" if top == np.inf else f"between 0 and {top:g}"
        raise InputError(
            f"mmm.yaml: only {mass:.0%} of the prior on {name} is {allowed}, where {name} must be."
        )
    return np.maximum(found, 1e-9 * found[-1])


def as_parameter(name: str, prior: Any, dims: tuple[str, ...], sizes: Mapping[str, int]) -> Parameter:
    """Return a parameter for a `Prior`, or a fixed number, that a user's term or curve declares."""
    link: Link = "identity"
    if isinstance(prior, Real):
        row = np.full(len(KNOTS), float(prior))
    elif _is_plain(prior):
        low, high = prior.preliz.support
        if 0 <= low < 1e-9:
            link = "logit" if abs(high - 1) < 1e-9 else "log"
        row = linked(link, np.asarray(prior.preliz.ppf(np.array(LEVELS))))
    else:
        raise InputError(
            f"The prior on {name} must be a number, or a `Prior` whose own parameters are numbers. "
            "For a hierarchy, declare the scale and standard normal scores, and multiply them."
        )
    if unknown := [dim for dim in dims if dim not in sizes]:
        raise InputError(f'The prior on {name} has the dimension "{unknown[0]}", which no data has.')
    return Parameter(dims, np.tile(row, (*(sizes[dim] for dim in dims), 1)), link)


def _is_plain(prior: Any) -> bool:
    plain = isinstance(prior, Prior) and not prior.transform
    return plain and all(isinstance(value, Real) for value in prior.parameters.values())


def _exact(prior: Prior, levels: Floats, top: float) -> tuple[float, Floats]:
    distribution = prior.preliz
    below, inside = float(distribution.cdf(0.0)), 1.0 if top == np.inf else float(distribution.cdf(top))
    return inside - below, np.asarray(distribution.ppf(below + (inside - below) * levels))


def _from_draws(prior: Any, levels: Floats, top: float) -> tuple[float, Floats]:
    """The marginal distribution. A few quantiles, joined smoothly, keep the draws' noise out of the gradient."""
    with pm.Model(coords={"channel": [0], "geo": [0]}):
        draws = pm.draw(prior.create_variable("prior"), _DRAWS, random_seed=0).ravel()
    inside, scores = draws[(draws > 0) & (draws < top)], np.linspace(-2.5, 2.5, 11)
    if len(inside) < MIN_MASS_INSIDE * len(draws):
        return len(inside) / len(draws), levels
    curve = make_interp_spline(scores, np.log(np.quantile(inside, ndtr(scores))), k=1)
    return len(inside) / len(draws), np.exp(curve(ndtri(levels)))
