"""Recovers the baseline that sampling integrated out, to decompose the outcome and to forecast it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from ..panel import Floats, Panel
from .baseline import LEVEL_MEAN, LEVEL_SD, autocovariances, gram_matrix, rotate, rotate_back, variances
from .design import Design
from .future import cells_of
from .parameters import noise_of, prior_precisions, unexplained
from .response import Cells
from .schema import MISSING_SD
from .spectrum import to_frequencies, to_weeks


class Posterior(Protocol):
    @property
    def design(self) -> Design: ...
    @property
    def values(self) -> dict[str, Floats]: ...
    def responses(self, cells: Cells) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True, eq=False)
class Recovered:
    """One baseline for each draw. Shares are of the predicted demand, with axes (draw, geo, week)."""

    channels: Floats  # (channel, week), the mean outcome over draws
    media: Floats  # in the outcome's units
    coefficients: Floats  # (draw, term)
    left: Floats  # the share that the linear terms leave: level, trend and noise
    noise: Floats  # the share that is white noise
    shocks: Floats  # (draw, week): what is left over all geos, whitened


def recover(fit: Posterior) -> Recovered:
    design, values, data = fit.design, fit.values, fit.design.outcome
    rng = np.random.default_rng(design.settings.sampler.seed)
    media, channels = fit.responses(design.history)
    residual = unexplained(np, values, data, media)
    residual[:, design.unseen] += MISSING_SD * values["missing_outcome"]

    spectrum = to_frequencies(rotate(data, residual))
    variance = variances(noise_of(values), data.cosines, data.level, data.loading)
    prior = prior_precisions(np, values, design.linear.base_scale, design.linear.scale_map)
    bands = design.regression
    by_band = 1 / variances(noise_of(values), bands.band_cosines, bands.band_level, bands.band_loading)
    moments = (spectrum / variance).reshape(len(prior), -1) @ bands.terms.T
    coefficients = np.empty(prior.shape)
    for i, moment in enumerate(moments):
        gram = gram_matrix(np, bands, by_band[i].ravel(), prior[i])
        coefficients[i] = np.linalg.solve(
            gram, moment + np.linalg.cholesky(gram) @ rng.standard_normal(len(moment))
        )

    left = residual - np.tensordot(coefficients, design.linear.values, 1)
    white = (values["noise"] ** 2 @ data.loading.T)[..., None]
    spectrum = to_frequencies(rotate(data, left))
    shocks = to_weeks(spectrum[:, 0] / np.sqrt(variance[:, 0]))
    noise = white / variance * spectrum
    noise += np.sqrt(white * (1 - white / variance)) * rng.standard_normal(noise.shape)
    return Recovered(channels, media, coefficients, left, rotate_back(data, to_weeks(noise)), shocks)


def noise_draws(fit: Posterior, found: Recovered) -> tuple[Floats, Floats]:
    data, rng = fit.design.outcome, np.random.default_rng(fit.design.settings.sampler.seed + 2)
    sd = np.sqrt(fit.values["noise"] ** 2 @ data.loading.T)[..., None]
    fresh = rotate_back(data, sd * rng.standard_normal(found.noise.shape))
    return (found.noise * data.demand).sum(axis=1), (fresh * data.demand).sum(axis=1)


def simulate(fit: Posterior) -> Floats:
    design, values, data = fit.design, fit.values, fit.design.outcome
    rng = np.random.default_rng(design.settings.sampler.seed + 3)
    sd = np.sqrt(variances(noise_of(values), data.cosines, data.level, data.loading))
    scale = prior_precisions(np, values, design.linear.base_scale, design.linear.scale_map) ** -0.5
    share = (
        rotate_back(data, to_weeks(sd * rng.standard_normal(sd.shape)))
        + LEVEL_MEAN
        - design.drivers.shared_demand_at(design.drivers.values)
    )
    share += np.tensordot(rng.normal(0, scale), design.linear.values, 1)
    if "signed_effect" in values:
        share += np.tensordot(values["signed_effect"], data.signed, 1)
    media = fit.responses(design.history)[0].sum(axis=1)
    return (share * data.demand).sum(axis=1) + media


def baseline_draws(fit: Posterior, found: Recovered) -> Floats:
    return (_outcome(fit) - found.media - found.noise * fit.design.outcome.demand).sum(axis=1)


def decomposition(fit: Posterior, found: Recovered) -> pd.DataFrame:
    design = fit.design
    linear, demand = design.linear, design.outcome.demand
    shares = [
        ((term.kind, "season" if term.kind == "season" else term.name), coefficient * values)
        for term, coefficient, values in zip(
            linear.terms, found.coefficients.mean(axis=0), linear.values, strict=True
        )
        if term.kind not in ("trend", "bias")
    ]
    signed = [term for term, sign in zip(design.drivers.terms, linear.signs, strict=True) if sign]
    shares += [
        (term, fit.values["signed_effect"][:, i].mean() * design.outcome.signed[i])
        for i, term in enumerate(signed)
    ]
    parts: dict[tuple[str, str], Floats] = {}
    for key, share in [*shares, (("noise", "noise"), found.noise.mean(axis=0))]:
        parts[key] = parts.get(key, 0.0) + (share * demand).sum(axis=0)
    parts |= {("channel", name): found.channels[i] for i, name in enumerate(design.panel.channels)}
    parts = {("baseline", "baseline"): _outcome(fit).mean(axis=0).sum(axis=0) - sum(parts.values())} | parts
    frames = [
        pd.DataFrame({"week": design.panel.weeks, "kind": kind, "part": part, "value": values})
        for (kind, part), values in parts.items()
    ]
    return pd.concat(frames, ignore_index=True)


def forecast(fit: Posterior, coming: Panel, observed: bool) -> Floats:
    design, found = fit.design, recover(fit)
    drivers, cells = design.drivers.at(coming), cells_of(design, coming)
    # The shifted bias terms reach back into the panel.
    both = [
        np.concatenate(pair, axis=-1)
        for pair in ((design.drivers.values, drivers), (design.media.exposure, design.media.scaled(coming)))
    ]
    terms = design.linear.at(*both)[..., len(design.panel.weeks) :]
    if not observed:
        terms[[term.kind == "bias" for term in design.linear.terms]] = 0
    share = LEVEL_MEAN - design.drivers.shared_demand_at(drivers) + np.tensordot(found.coefficients, terms, 1)
    share += _continued(fit, found.left, len(coming.weeks))
    if "signed_effect" in fit.values:
        share += np.tensordot(fit.values["signed_effect"], design.linear.signed(drivers), 1)
    media, _ = fit.responses(cells)
    return (share * cells.size * np.exp(cells.log_demand) + media).transpose(0, 2, 1)


def _outcome(fit: Posterior) -> Floats:
    """(draw, geo, week), with a draw in place of each excluded week."""
    design = fit.design
    imputed = np.ones((len(fit.values["roas"]), *design.unseen.shape))
    imputed[:, design.unseen] += MISSING_SD * fit.values["missing_outcome"]
    return np.where(np.isnan(design.panel.outcome.T), imputed * design.outcome.demand, design.panel.outcome.T)


def _continued(fit: Posterior, left: Floats, weeks: int, memory: int = 52) -> Floats:
    """Level, trend and noise in the coming weeks, given the last `memory` ones.

    The cosine basis would mirror the series at its end, so this uses the processes' covariance in time.
    """
    data, rng = fit.design.outcome, np.random.default_rng(fit.design.settings.sampler.seed + 1)
    past = rotate(data, left[..., -memory:])
    seen = past.shape[-1]
    steps = np.arange(seen + weeks)
    # Every series but the first has the same covariance.
    kinds, kind_of = np.unique(data.loading, axis=0, return_inverse=True)
    by_lag = autocovariances(noise_of(fit.values), steps, kinds) + LEVEL_SD**2 * kinds.sum(
        axis=1, keepdims=True
    )
    factors = np.linalg.cholesky(by_lag[..., abs(steps[:, None] - steps)])
    coming = np.empty((*past.shape[:2], weeks))
    for kind in range(len(kinds)):
        factor, series = factors[:, kind], kind_of == kind
        shocks = np.linalg.solve(factor[:, :seen, :seen], past[:, series].mT)
        shocks = np.concatenate([shocks, rng.standard_normal((len(past), weeks, series.sum()))], axis=1)
        coming[:, series] = (factor[:, seen:] @ shocks).mT
    return rotate_back(data, coming)
