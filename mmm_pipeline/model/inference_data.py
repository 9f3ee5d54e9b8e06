"""A fit in ArviZ's groups."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ..panel import Floats
from . import outcome
from .parameters import prior_scores, sampled_at, sampled_name, values_at

if TYPE_CHECKING:
    from .fit import Fit

# What is solved from the parameters, with its dimensions.
DERIVED = {"coefficient": ("channel",), "elasticity": ("channel",), "geo_contribution": ("channel", "geo")}
_PRIOR_DRAWS = 1000


def by_chain(fit: "Fit", values: Mapping[str, Floats], chains: int) -> xr.Dataset:
    """Return the draws, which run chain after chain, with their dimensions and labels."""
    dims = {**DERIVED, "outcome": ("geo", "week")}
    for name, parameter in fit.design.parameters.items():
        dims[name] = dims[sampled_name(name, parameter)] = parameter.dims
    arrays = {
        name: (("chain", "draw", *dims[name]), draws.reshape(chains, len(draws) // chains, *draws.shape[1:]))
        for name, draws in values.items()
    }
    found = xr.Dataset(arrays)
    labels = {dim: fit.design.coords.get(str(dim), np.arange(size)) for dim, size in found.sizes.items()}
    return found.assign_coords(labels)


def sample_stats(fit: "Fit") -> xr.Dataset:
    return xr.Dataset({name: (("chain", "draw"), values) for name, values in fit.stats.items()})


def inference_data(fit: "Fit") -> xr.DataTree:
    design, rng = fit.design, np.random.default_rng(fit.settings.sampler.seed)
    posterior = fit.all_values() | sampled_at(design.parameters, fit.values)
    prior = values_at(design.parameters, prior_scores(design, _PRIOR_DRAWS, rng))
    observed = xr.Dataset(
        {"outcome": (("geo", "week"), fit.panel.outcome.T)},
        {dim: design.coords[dim] for dim in ("geo", "week")},
    )
    groups = {
        # ArviZ cannot summarise a variable with no elements.
        "posterior": by_chain(
            fit, {name: draws for name, draws in posterior.items() if draws.size}, fit.chains
        ),
        "sample_stats": sample_stats(fit),
        "prior": by_chain(fit, {name: draws for name, draws in prior.items() if draws.size}, 1),
        "posterior_predictive": by_chain(fit, {"outcome": outcome.replicate(fit)}, fit.chains),
        "observed_data": observed,
    }
    return xr.DataTree.from_dict(groups)
