"""Every array that the PyMC model reads, with its dimensions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..errors import InputError
from .evidence import error_correlation, observations
from .priors import COOLDOWN_SE
from .replay import Rows
from .spectrum import sampled_regression

if TYPE_CHECKING:
    from .design import Design

type Arrays = dict[str, tuple[str, Any]]  # the dimensions, separated by spaces, and the values


def model_data(design: "Design") -> dict[str, xr.Variable]:
    arrays = _media(design) | _outcome(design) | _anchors(design) | _cooldowns(design) | _priors(design)
    data: dict[str, Any] = {
        name: xr.Variable(dims.split(), values) for name, (dims, values) in arrays.items()
    }
    for name, array in design.history.named.items():
        if name in data or name in design.parameters or name in design.sizes:
            raise InputError(f'A term has data called "{name}". That name is taken.')
        data[name] = array.variable
    return data


def joined(results: Sequence[Rows], max_lag: int) -> tuple[Rows, np.ndarray]:
    """Return the results' rows after one idle row, and the position of each result's last one, the idle one first."""
    zero = np.zeros(1, int)
    rows = Rows.join(
        [
            Rows(zero, zero, zero, np.zeros(1), np.ones((1, max_lag + 1)), np.ones((1, 2, max_lag + 1))),
            *results,
        ]
    )
    return rows, np.cumsum([0, *(len(result.week) for result in results)])


def _media(design: "Design") -> Arrays:
    media = design.media
    return {
        "exposure": ("channel geo lead_in_and_week", media.with_lead_in(media.exposure)),
        "log_frequency": ("channel geo lead_in_and_week", media.padded(media.log_frequency)),
        "spend": ("channel", media.basis_spend),
        "size": ("geo", media.size),
        "lag_mask": ("channel lag", media.lag_mask),
        "impulse": ("lag", np.eye(media.max_lag + 1)[0]),
        "saturation_kind": ("channel", design.saturations.kind),
        "carryover_kind": ("channel", design.carryovers.kind),
        "named_carryover": ("channel", design.carryovers.named),
        **{name: ("channel", values) for name, values in design.curve_data.items()},
    }


def _outcome(design: "Design") -> Arrays:
    outcome, linear = design.outcome, design.linear
    bands = sampled_regression(linear.values, outcome, design.basis)
    return {
        "observed_outcome": ("geo week", outcome.share * outcome.demand),
        "demand": ("geo week", outcome.demand),
        "prior_mean": ("geo week", outcome.prior_mean),
        "ceiling": ("week", outcome.ceiling),
        "missing_cell": ("missing", outcome.missing),
        "departures": ("geo direction week", outcome.departures),
        "own_scale": ("geo one", outcome.own_scale),
        "mirror": ("geo one", outcome.mirror),
        "basis": ("basis_wave basis_week", design.basis.matrix),
        "regressors": ("regressor wave", bands.terms),
        "base_scale": ("regressor", linear.base_scale),
        "scale_map": ("regressor scale", linear.scale_map),
        "pair": ("regressor other_regressor", bands.pair),
        "band": ("wave", bands.band),
        "band_products": ("any_band regressor_pair", bands.band_products),
        "band_size": ("any_band", bands.band_size),
        "band_cosines": ("frequency_band", bands.band_cosines),
        "band_level": ("frequency_band", bands.band_level),
        "band_loading": ("series process", bands.band_loading),
    }


def _anchors(design: "Design") -> Arrays:
    seen = observations(design.anchors, design.media)
    rows, ends = joined([observation.rows for observation in seen], design.media.max_lag)
    se = np.array([observation.se for observation in seen], float)
    # The Cholesky factor gives each error's regression on those before it, and the SD that is left.
    factor = se[:, None] * np.linalg.cholesky(error_correlation(seen))
    left = np.diagonal(factor)
    return {
        "row_channel": ("row", rows.channel),
        "row_geo": ("row", rows.geo),
        "row_week": ("row", rows.week),
        "row_weight": ("row", rows.weight),
        "row_exposure": ("row lag", rows.exposure),
        "row_pull": ("row lag", rows.pulls[:, 0]),
        "row_usual_pull": ("row lag", rows.pulls[:, 1]),
        "row_log_frequency": ("row lag", design.history.log_frequency[rows.channel, rows.geo, rows.week]),
        "last_row": ("anchor", ends[1:]),
        "row_before": ("anchor", ends[:-1]),
        "link": ("anchor", np.array([observation.link for observation in seen], int)),
        "anchor_estimate": ("anchor", np.array([observation.estimate for observation in seen], float)),
        "anchor_se": ("anchor", left),
        "anchor_regression": ("anchor earlier_anchor", np.tril(-left[:, None] * np.linalg.inv(factor), -1)),
    }


def _cooldowns(design: "Design") -> Arrays:
    measured = [a for a in design.anchors if a.carryover is not None and len(a.channels) == 1]
    channels = [design.panel.channels.index(anchor.channels[0]) for anchor in measured]
    return {
        "cooldown_channel": ("cooldown", np.array(channels, int)),
        "cooldown_estimate": ("cooldown", np.array([anchor.carryover for anchor in measured], float)),
        "cooldown_se": (
            "cooldown",
            np.array([anchor.carryover_se or COOLDOWN_SE for anchor in measured], float),
        ),
    }


def _priors(design: "Design") -> Arrays:
    tabled = {name: each for name, each in design.parameters.items() if each.quantiles is not None}
    return {"pooled": ("channel", design.pooled)} | {
        f"{name}_quantiles": (f"{name}_element knot", each.table) for name, each in tabled.items()
    }
