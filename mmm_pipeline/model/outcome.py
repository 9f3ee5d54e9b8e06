"""Recovers the baseline that sampling integrated out, to decompose the outcome and to forecast it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from ..panel import Floats, Panel
from .baseline import (
    LEVEL_SD,
    MISSING_SD,
    Noise,
    autocovariances,
    gram_matrix,
    prior_precisions,
    rotate,
    rotate_back,
    variances,
)
from .cells import Cells
from .design import Design
from .drivers import DAYS_A_YEAR
from .future import cells_of
from .gaps import stretches
from .response import Response
from .spectrum import Basis, frequencies, to_frequencies, to_weeks

# Level and trend in weeks with no outcome are inferred from this many of the nearest weeks that have one.
_NEAREST_WEEKS = 52


class Posterior(Protocol):
    @property
    def design(self) -> Design: ...
    @property
    def values(self) -> dict[str, Floats]: ...
    @property
    def response(self) -> Response: ...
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
    excess: Floats  # the share by which an odd week's outcome passed what the model expects of it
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

    variance = _variances(design, Noise.of(values))
    white = (values["noise"] ** 2 @ data.loading.T)[..., None]
    spectrum = to_frequencies(rotate(data, left))
    shocks = to_weeks(spectrum[:, 0] / np.sqrt(variance[:, 0]))
    noise = white / variance * spectrum
    noise += np.sqrt(white * (1 - white / variance)) * rng.standard_normal(noise.shape)
    noise = rotate_back(data, to_weeks(noise))
    excess = (outcome / data.demand - 1 - imputed) * design.odd
    return Recovered(channels, media, outcome, coefficients, left, noise, excess, shocks)


def noise_draws(fit: Posterior, found: Recovered) -> tuple[Floats, Floats]:
    demand = fit.design.outcome.demand
    return (found.noise * demand).sum(axis=1), (_fresh_noise(fit) * demand).sum(axis=1)


def replicate(fit: Posterior) -> Floats:
    """(draw, geo, week): the outcome again, with the baseline that was fitted and fresh noise."""
    found, demand = recover(fit), fit.design.outcome.demand
    return found.outcome + (_fresh_noise(fit) - found.noise - found.excess) * demand


def simulate(fit: Posterior) -> Floats:
    design, rng = fit.design, np.random.default_rng(fit.design.settings.sampler.seed + 3)
    share = draw_baseline(design, Noise.of(fit.values), _precisions(fit), rng)
    share += fit.response.baseline(design.history)
    return (share * design.outcome.demand + fit.responses(design.history)[0]).sum(axis=1)


def draw_baseline(design: Design, noise: Noise, precision: Floats, rng: np.random.Generator) -> Floats:
    """(..., geo, week): a baseline and noise from their priors, as a share of demand."""
    sd = np.sqrt(_variances(design, noise))
    processes = rotate_back(design.outcome, to_weeks(sd * rng.standard_normal(sd.shape)))
    regression = np.tensordot(rng.normal(0, precision**-0.5), design.linear.values, 1)
    return design.outcome.prior_mean + processes + regression


def baseline_draws(fit: Posterior, found: Recovered) -> Floats:
    return (found.outcome - found.media - (found.noise + found.excess) * fit.design.outcome.demand).sum(
        axis=1
    )


def decomposition(fit: Posterior, found: Recovered) -> pd.DataFrame:
    design = fit.design
    parts = _driver_effects(fit, found)
    shares = {("noise", "noise"): found.noise + found.excess}
    for term in design.terms[len(design.terms) - len(design.settings.terms) :]:
        if (share := fit.response.part_of(term, "baseline", design.history)) is not None:
            shares["term", type(term).__name__] = share[:, 0]
    parts |= {key: (share.mean(axis=0) * design.outcome.demand).sum(axis=0) for key, share in shares.items()}
    parts |= {("channel", name): found.channels[i] for i, name in enumerate(design.panel.channels)}
    parts = {("baseline", "baseline"): found.outcome.mean(axis=0).sum(axis=0) - sum(parts.values())} | parts
    frames = [
        pd.DataFrame({"week": design.panel.weeks, "kind": kind, "part": part, "value": values})
        for (kind, part), values in parts.items()
    ]
    return pd.concat(frames, ignore_index=True)


def deviations(fit: Posterior, found: Recovered) -> dict[tuple[str, str], Floats]:
    design, demand, signs = fit.design, fit.design.outcome.demand, fit.design.linear.signs
    slopes = np.empty((len(found.media), len(signs)))
    slopes[:, signs == 0] = found.coefficients[:, : (signs == 0).sum()]
    if signs.any():
        slopes[:, signs != 0] = signs[signs != 0] * fit.values["signed_effect"]
    parts: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros((len(slopes), demand.shape[1])))
    parts["noise", "noise"] = ((found.noise + found.excess) * demand).sum(axis=1)
    for (kind, name), values, slope in zip(
        design.drivers.terms, design.drivers.values, slopes.T, strict=True
    ):
        if kind != "trend":
            parts[kind, "season" if kind == "season" else name] += np.outer(
                slope, (values * demand).sum(axis=0)
            )
    parts["baseline", "baseline"] = (found.outcome - found.media).sum(axis=1) - sum(parts.values())
    for draws in parts.values():
        draws -= draws.mean(axis=0)
    return parts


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
    share = design.prior_mean(drivers) + np.tensordot(coefficients, terms, 1) + fit.response.baseline(cells)
    share += _left_in(fit, left, len(design.panel.weeks) + np.arange(len(coming.weeks)), rng)
    share += _odd_weeks_again(design, coming, left, rng)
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
    level = rest + (found.left - found.noise).mean(axis=0)
    media, power = found.media.mean(axis=0), fit.values["demand_power"].mean()

    def baseline_and_media(values: Floats) -> Floats:
        log_demand = drivers.log_demand_at(values)
        share = level + design.prior_mean(values) + np.tensordot(slopes, values, 1)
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
    data = design.outcome
    explained = media / data.demand + fit.response.baseline(design.history)
    residual = data.share - data.prior_mean - explained + _sampled_outcomes(fit)
    prior = _precisions(fit)
    spectrum = design.basis.transform(rotate(design.outcome, residual)).reshape(len(prior), -1)
    variance = variances(Noise.of(values), bands.band_cosines, bands.band_level, bands.band_loading)
    by_band = 1 / variance.reshape(len(prior), -1)
    coefficients = np.empty(prior.shape)
    for i, moment in enumerate((spectrum * by_band[:, bands.band]) @ bands.terms.T):
        gram = gram_matrix(np, bands, by_band[i], prior[i])
        coefficients[i] = np.linalg.solve(
            gram, moment + np.linalg.cholesky(gram) @ rng.standard_normal(len(moment))
        )
    return coefficients, residual - np.tensordot(coefficients, design.linear.values, 1)


def _precisions(fit: Posterior) -> Floats:
    linear = fit.design.linear
    return prior_precisions(np, fit.values["term_scale"], linear.base_scale, linear.scale_map)


def _fresh_noise(fit: Posterior) -> Floats:
    data, rng = fit.design.outcome, np.random.default_rng(fit.design.settings.sampler.seed + 2)
    sd = np.sqrt(fit.values["noise"] ** 2 @ data.loading.T)[..., None]
    return rotate_back(data, sd * rng.standard_normal((len(sd), *data.demand.shape)))


def _odd_weeks_again(design: Design, coming: Panel, left: Floats, rng: np.random.Generator) -> Floats:
    """(draw, geo, week): each draw repeats the odd weeks of one past year, such as an undeclared Black Friday."""
    data, weeks = design.outcome, len(design.panel.weeks)
    # An odd week is held at its predicted demand, so what is left of it lacks only the outcome's excess.
    excess = np.nan_to_num(left + design.panel.outcome.T / data.demand - 1) * design.odd
    years = rng.integers(1, max(weeks // 52, 1) + 1, (len(left), 1))
    past = weeks + np.arange(len(coming.weeks)) - np.round(years * DAYS_A_YEAR / 7).astype(int)
    seen = (past >= 0) & (past < weeks)
    return np.take_along_axis(excess, past.clip(0, weeks - 1)[:, None], axis=-1) * seen[:, None]


def _sampled_outcomes(fit: Posterior) -> Floats:
    """(draw, geo, week): the share that the sampler added to each unseen cell of a kept week."""
    design, sampled = fit.design, fit.values["missing_outcome"]
    added = np.zeros((len(sampled), *design.unseen.shape))
    added[:, design.unseen & design.kept] = MISSING_SD * sampled
    return added


def _variances(design: Design, noise: Noise) -> Floats:
    """(draw, series, frequency): of level, trend and noise over all weeks, in the cosine basis."""
    basis = Basis.over(np.ones_like(design.kept))
    return variances(noise, *frequencies(basis), design.outcome.loading)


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
    by_lag = autocovariances(Noise.of(fit.values), np.arange(np.ptp(steps) + 1), kinds)
    by_lag += LEVEL_SD**2 * kinds.sum(axis=1, keepdims=True)
    drawn = np.empty((*given.shape[:2], len(weeks)))
    for kind in range(len(kinds)):
        factor, series = np.linalg.cholesky(by_lag[:, kind, abs(steps[:, None] - steps)]), kind_of == kind
        shocks = np.linalg.solve(factor[:, :seen, :seen], given[:, series].mT)
        shocks = np.concatenate([shocks, rng.standard_normal((len(given), len(weeks), series.sum()))], axis=1)
        drawn[:, series] = (factor[:, seen:] @ shocks).mT
    return rotate_back(data, drawn)
