"""Recovers the baseline that sampling integrated out, to decompose the outcome and to forecast it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from ..panel import Floats, Panel
from .baseline import LEVEL_MEAN, LEVEL_SD, autocovariances, gram_matrix, rotate, rotate_back, variances
from .design import Design
from .future import cells_of
from .gaps import stretches
from .parameters import noise_of, prior_precisions, unexplained
from .response import Cells
from .schema import MISSING_SD
from .spectrum import Basis, frequencies, to_frequencies, to_weeks

# Level and trend in weeks with no outcome are inferred from this many of the nearest weeks that have one.
_NEAREST_WEEKS = 52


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
    outcome: Floats  # with a draw in place of each excluded week
    coefficients: Floats  # (draw, term)
    left: Floats  # the share that the linear terms leave: level, trend and noise
    noise: Floats  # the share that is white noise
    shocks: Floats  # (draw, week): what is left over all geos, whitened


def recover(fit: Posterior) -> Recovered:
    design, values, data = fit.design, fit.values, fit.design.outcome
    rng = np.random.default_rng(design.settings.sampler.seed)
    media, channels = fit.responses(design.history)
    # The design holds an unseen cell at its predicted demand, and this is the share to add to that.
    imputed = _sampled_outcomes(fit)
    coefficients, left = _regress(fit, media, rng)
    for gap in stretches(~design.kept):
        drawn = _left_in(fit, left, gap, rng)
        imputed[..., gap], left[..., gap] = drawn - left[..., gap], drawn
    observed = design.panel.outcome.T
    outcome = np.where(np.isnan(observed), (1 + imputed) * data.demand, observed)

    variance = _variances(fit)
    white = (values["noise"] ** 2 @ data.loading.T)[..., None]
    spectrum = to_frequencies(rotate(data, left))
    shocks = to_weeks(spectrum[:, 0] / np.sqrt(variance[:, 0]))
    noise = white / variance * spectrum
    noise += np.sqrt(white * (1 - white / variance)) * rng.standard_normal(noise.shape)
    return Recovered(channels, media, outcome, coefficients, left, rotate_back(data, to_weeks(noise)), shocks)


def noise_draws(fit: Posterior, found: Recovered) -> tuple[Floats, Floats]:
    data, rng = fit.design.outcome, np.random.default_rng(fit.design.settings.sampler.seed + 2)
    sd = np.sqrt(fit.values["noise"] ** 2 @ data.loading.T)[..., None]
    fresh = rotate_back(data, sd * rng.standard_normal(found.noise.shape))
    return (found.noise * data.demand).sum(axis=1), (fresh * data.demand).sum(axis=1)


def simulate(fit: Posterior) -> Floats:
    design, values, data = fit.design, fit.values, fit.design.outcome
    rng = np.random.default_rng(design.settings.sampler.seed + 3)
    sd = np.sqrt(_variances(fit))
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
    return (found.outcome - found.media - found.noise * fit.design.outcome.demand).sum(axis=1)


def decomposition(fit: Posterior, found: Recovered) -> pd.DataFrame:
    design = fit.design
    parts = _driver_effects(fit, found)
    parts["noise", "noise"] = (found.noise.mean(axis=0) * design.outcome.demand).sum(axis=0)
    parts |= {("channel", name): found.channels[i] for i, name in enumerate(design.panel.channels)}
    parts = {("baseline", "baseline"): found.outcome.mean(axis=0).sum(axis=0) - sum(parts.values())} | parts
    frames = [
        pd.DataFrame({"week": design.panel.weeks, "kind": kind, "part": part, "value": values})
        for (kind, part), values in parts.items()
    ]
    return pd.concat(frames, ignore_index=True)


def forecast(fit: Posterior, coming: Panel, observed: bool) -> Floats:
    design, rng = fit.design, np.random.default_rng(fit.design.settings.sampler.seed + 1)
    coefficients, left = _regress(fit, fit.responses(design.history)[0], rng)
    drivers, cells = design.drivers.at(coming), cells_of(design, coming)
    # The shifted bias terms reach back into the panel.
    both = [
        np.concatenate(pair, axis=-1)
        for pair in ((design.drivers.values, drivers), (design.media.exposure, design.media.scaled(coming)))
    ]
    terms = design.linear.at(*both)[..., len(design.panel.weeks) :]
    if not observed:
        terms[[term.kind == "bias" for term in design.linear.terms]] = 0
    share = LEVEL_MEAN - design.drivers.shared_demand_at(drivers) + np.tensordot(coefficients, terms, 1)
    share += _left_in(fit, left, len(design.panel.weeks) + np.arange(len(coming.weeks)), rng)
    if "signed_effect" in fit.values:
        share += np.tensordot(fit.values["signed_effect"], design.linear.signed(drivers), 1)
    media, _ = fit.responses(cells)
    return (share * cells.size * np.exp(cells.log_demand) + media).transpose(0, 2, 1)


def _driver_effects(fit: Posterior, found: Recovered) -> dict[tuple[str, str], Floats]:
    """By week, how the outcome changes as season, controls, holidays and events are added in turn.

    A coefficient times its term is not that change: it is a share of a demand that the term itself has raised.
    Where media scales with demand, some of the change is in the channels' contributions too. That is the overlap.
    """
    design, drivers, linear = fit.design, fit.design.drivers, fit.design.linear
    mean, free = found.coefficients.mean(axis=0), linear.signs == 0
    slopes = linear.signs.copy()
    slopes[free] = mean[: free.sum()]
    if not free.all():
        slopes[~free] *= fit.values["signed_effect"].mean(axis=0)
    rest = np.tensordot(mean[free.sum() :], linear.values[free.sum() :], 1)
    level = LEVEL_MEAN + rest + (found.left - found.noise).mean(axis=0)
    media, power = found.media.mean(axis=0), fit.values["demand_power"].mean()

    def baseline_and_media(values: Floats) -> Floats:
        log_demand = drivers.log_demand_at(values)
        share = level - drivers.shared_demand_at(values) + np.tensordot(slopes, values, 1)
        scaled = media * np.exp(power * (log_demand - drivers.log_demand))
        return np.array([design.media.size @ (share * np.exp(log_demand)), scaled.sum(axis=0)])

    values = np.zeros(drivers.values.shape)
    for i, (kind, _) in enumerate(drivers.terms):
        if kind in ("holiday", "event"):
            values[i] = drivers.values[i].min()
    changes: dict[tuple[str, str], Floats] = {}
    for i, (kind, name) in enumerate(drivers.terms):
        without = baseline_and_media(values)
        values[i] = drivers.values[i]
        if kind != "trend":
            key = (kind, "season" if kind == "season" else name)
            changes[key] = changes.get(key, 0.0) + baseline_and_media(values) - without
    overlap = sum((in_media for _, in_media in changes.values()), np.zeros(len(design.panel.weeks)))
    return {key: change.sum(axis=0) for key, change in changes.items()} | {("overlap", "overlap"): -overlap}


def _regress(fit: Posterior, media: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """For each draw, the linear terms' coefficients, and the share that they leave of the kept weeks."""
    design, values, bands = fit.design, fit.values, fit.design.regression
    residual = unexplained(np, values, design.outcome, media) + _sampled_outcomes(fit)
    prior = prior_precisions(np, values, design.linear.base_scale, design.linear.scale_map)
    spectrum = design.basis.transform(rotate(design.outcome, residual)).reshape(len(prior), -1)
    variance = variances(noise_of(values), bands.band_cosines, bands.band_level, bands.band_loading)
    by_band = 1 / variance.reshape(len(prior), -1)
    coefficients = np.empty(prior.shape)
    for i, moment in enumerate((spectrum * by_band[:, bands.band]) @ bands.terms.T):
        gram = gram_matrix(np, bands, by_band[i], prior[i])
        coefficients[i] = np.linalg.solve(
            gram, moment + np.linalg.cholesky(gram) @ rng.standard_normal(len(moment))
        )
    return coefficients, residual - np.tensordot(coefficients, design.linear.values, 1)


def _sampled_outcomes(fit: Posterior) -> Floats:
    """(draw, geo, week): the share that the sampler added to each unseen cell of a kept week."""
    design, sampled = fit.design, fit.values["missing_outcome"]
    added = np.zeros((len(sampled), *design.unseen.shape))
    added[:, design.unseen & design.kept] = MISSING_SD * sampled
    return added


def _variances(fit: Posterior) -> Floats:
    """(draw, series, frequency): of level, trend and noise over all weeks, in the cosine basis."""
    basis = Basis.over(np.ones_like(fit.design.kept))
    return variances(noise_of(fit.values), *frequencies(basis), fit.design.outcome.loading)


def _left_in(fit: Posterior, left: Floats, weeks: np.ndarray, rng: np.random.Generator) -> Floats:
    """Level, trend and noise in consecutive `weeks` that have no outcome, given the nearest kept ones.

    The cosine basis would mirror the series at its end, so this uses the processes' covariance in time.
    """
    data, kept = fit.design.outcome, np.flatnonzero(fit.design.kept)
    nearest = kept[np.argsort(abs(kept - weeks.mean()), kind="stable")[:_NEAREST_WEEKS]]
    given, seen = rotate(data, left[..., nearest]), len(nearest)
    steps = np.concatenate([nearest, weeks])
    # Every series but the first has the same covariance.
    kinds, kind_of = np.unique(data.loading, axis=0, return_inverse=True)
    by_lag = autocovariances(noise_of(fit.values), np.arange(np.ptp(steps) + 1), kinds)
    by_lag += LEVEL_SD**2 * kinds.sum(axis=1, keepdims=True)
    drawn = np.empty((*given.shape[:2], len(weeks)))
    for kind in range(len(kinds)):
        factor, series = np.linalg.cholesky(by_lag[:, kind, abs(steps[:, None] - steps)]), kind_of == kind
        shocks = np.linalg.solve(factor[:, :seen, :seen], given[:, series].mT)
        shocks = np.concatenate([shocks, rng.standard_normal((len(given), len(weeks), series.sum()))], axis=1)
        drawn[:, series] = (factor[:, seen:] @ shocks).mT
    return rotate_back(data, drawn)
