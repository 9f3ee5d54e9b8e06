"""Fits the model."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import prod

import numpy as np

from ..anchors import Anchor
from ..config.model import ModelSettings, SamplerSettings
from ..panel import Floats, Panel
from .checks import check_settings
from .design import Design
from .detection import adjusted
from .diagnostics import Diagnostics
from .evidence import with_error_for_weight
from .fit import Fit
from .parameters import prior_scores, values_at

# The worst R-hat of very many parameters passes 1.01 by chance, so each size past these adds a chain's length.
_LONGER_PAST = (100, 1000)
_BY_CHANCE = 0.015
_QUICK = {"chains": 1, "tune": 100, "draws": 200}


def fit_model(
    panel: Panel, settings: ModelSettings, anchors: Iterable[Anchor] = (), *, calibrated: bool
) -> Fit:
    """The calibrated model, or the naive one, which has no bias terms and ignores the anchors.

    A fit that has not converged is repeated with longer and more careful sampling, `sampler.retries` times.
    """
    anchors = tuple(anchors) if calibrated else ()
    check_settings(panel, settings, anchors)
    if weighted := [anchor for anchor in anchors if anchor.se is None]:
        others = fit_model(
            panel, settings, (a.muted() if a.se is None else a for a in anchors), calibrated=True
        )
        spread = dict(zip(weighted, others.predict_anchors(weighted).std(axis=0), strict=True))
        anchors = tuple(with_error_for_weight(a, float(spread[a])) if a in spread else a for a in anchors)

    from .sampling import one_blas_thread, sample

    # The design is worked out on one thread too, so that its rounding is the same on any number of cores.
    with one_blas_thread():
        design = _design(panel, settings, anchors, calibrated)
    sampler, plain, seconds = settings.sampler, False, 0.0
    for attempt in range(1, settings.sampler.retries + 2):
        with one_blas_thread():
            every = 1 + sum(sum(map(prod, design.shapes.values())) > size for size in _LONGER_PAST)
            chains = sample(design, sampler, plain=plain, every=every)
        seconds += chains.seconds
        diagnostics = replace(chains.diagnostics(), seconds=seconds, attempts=attempt)
        if diagnostics.converged:
            break
        # A first R-hat that is a little high, with all else in order, is chance, and needs only more draws.
        plain = attempt > 1 or not replace(diagnostics, rhat=diagnostics.rhat - _BY_CHANCE).converged
        sampler = _longer(sampler, careful=plain)
    return _fit(design, calibrated, chains.scores, diagnostics, chains.stats)


def quick_fits(requests: Sequence[tuple[Panel, ModelSettings, Sequence[Anchor], bool]]) -> list[Fit]:
    """Rough fits for comparisons, side by side: one short chain each, whose medians are good to a tenth of an SD.

    A request is a panel, settings, anchors with errors, and whether the model is the calibrated one.
    """
    from .sampling import one_blas_thread, sample

    def fit(panel: Panel, settings: ModelSettings, anchors: Sequence[Anchor], calibrated: bool) -> Fit:
        design = _design(panel, settings, tuple(anchors) if calibrated else (), calibrated)
        chains = sample(design, settings.sampler.model_copy(update=_QUICK), plain=True)
        unchecked = Diagnostics(np.inf, (0.0,) * len(panel.channels), 0, _QUICK["draws"], 0.0, chains.seconds)
        return _fit(design, calibrated, chains.scores, unchecked, chains.stats)

    with one_blas_thread(), ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda request: fit(*request), requests))


def prior_fit(panel: Panel, settings: ModelSettings, draws: int = 1000) -> Fit:
    """Draws from the priors alone, in the shape of a fit."""
    design = _design(panel, settings, (), calibrated=True)
    scores = prior_scores(design, draws, np.random.default_rng(settings.sampler.seed))
    independent = Diagnostics(1.0, (float(draws),) * len(panel.channels), 0, draws, steps=0.0, seconds=0.0)
    return Fit(design, False, values_at(design.parameters, scores), independent)


def _design(panel: Panel, settings: ModelSettings, anchors: tuple[Anchor, ...], calibrated: bool) -> Design:
    return adjusted(Design(panel, settings, anchors, bias_terms=calibrated and settings.bias_terms))


def _fit(
    design: Design,
    calibrated: bool,
    scores: dict[str, Floats],
    diagnostics: Diagnostics,
    stats: dict[str, Floats],
) -> Fit:
    chains, draws = scores["roas"].shape[:2]
    joined = {name: each.reshape(chains * draws, *each.shape[2:]) for name, each in scores.items()}
    return Fit(design, calibrated, values_at(design.parameters, joined), diagnostics, chains, stats)


def _longer(sampler: SamplerSettings, *, careful: bool) -> SamplerSettings:
    changes: dict[str, float] = {"draws": 2 * sampler.draws, "seed": sampler.seed + 1}
    if careful:
        changes |= {"tune": 2 * sampler.tune, "target_accept": 1 - (1 - sampler.target_accept) / 2}
    return sampler.model_copy(update=changes)
