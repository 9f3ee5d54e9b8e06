"""The calibrated model under other anchors: its draws reweighted where that is reliable, else a refit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ...anchors import Anchor
from ...model import Fit, quick_fits
from ...model.evidence import anchor_correlation, by_prior
from ...model.priors import COOLDOWN_SE
from ...panel import Floats

MUTED = np.inf

_MAX_PARETO_K = 0.5
_LEAST_EFFECTIVE_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Variant:
    """`draws` says which of the calibrated draws `fit` holds, and is None after a refit."""

    fit: Fit
    draws: np.ndarray | None
    pareto_k: float

    @property
    def method(self) -> str:
        return "refit" if self.draws is None else "importance"


def variants(fit: Fit, predicted: Floats, scales: Sequence[Floats]) -> list[Variant]:
    """One for each (anchor,) array of multipliers on the errors. `MUTED` takes an anchor's evidence away."""
    reweighted = {tuple(scale): _reweighted(fit, predicted, scale) for scale in scales}
    unreliable = [key for key, variant in reweighted.items() if variant.draws is None]
    # The errors handed over are already aged.
    settings = fit.settings.model_copy(update={"ageing": 0.0})
    refits = (
        quick_fits([(fit.panel, settings, _rescaled(fit, key), True) for key in unreliable])
        if unreliable
        else []
    )
    for key, refit in zip(unreliable, refits, strict=True):
        reweighted[key] = replace(reweighted[key], fit=refit)
    return [reweighted[tuple(scale)] for scale in scales]


def _reweighted(fit: Fit, predicted: Floats, scale: Floats) -> Variant:
    changed = np.flatnonzero(scale != 1)
    if not len(changed):
        return Variant(fit, np.arange(fit.draws), np.nan)
    if any(by_prior(fit.anchors[i], fit.settings, fit.panel) for i in changed):
        return Variant(fit, None, np.nan)
    errors = np.array([fit.effective_se(anchor) for anchor in fit.anchors])
    misses = (predicted - [anchor.estimate for anchor in fit.anchors]) / errors
    log_ratio, removed = rescaling(misses, _correlation(fit), scale)
    for anchor, factor in zip(fit.anchors, scale, strict=True):
        if anchor.carryover is not None and factor == MUTED:
            miss = fit.carryover[:, fit.panel.channels.index(anchor.channels[0])] - anchor.carryover
            log_ratio += 0.5 * (miss / (anchor.carryover_se or COOLDOWN_SE)) ** 2
    if np.ptp(log_ratio) < 0.01:
        return Variant(fit, np.arange(fit.draws), np.nan)
    from arviz_stats.base import array_stats  # It takes longer to import than a whole readout does.

    # ArviZ takes a log likelihood, whose negative is the log ratio.
    smoothed, pareto_k = array_stats.psislw(-log_ratio, axis=0)
    weights = softmax(smoothed)
    effective = min(fit.diagnostics.min_ess, fit.draws) / fit.draws / (weights @ weights)
    # The tail's shape is estimated too low from few draws. For a normal posterior it is known: the share of
    # the precision that is taken away.
    if not (max(pareto_k, removed) <= _MAX_PARETO_K and effective >= _LEAST_EFFECTIVE_DRAWS):
        return Variant(fit, None, float(pareto_k))
    evenly = (np.arange(fit.draws) + 0.5) / fit.draws
    draws = np.minimum(np.searchsorted(np.cumsum(weights), evenly), fit.draws - 1)
    return Variant(fit.select(draws), draws, float(pareto_k))


def rescaling(misses: Floats, correlation: Floats, scale: Floats) -> tuple[Floats, float]:
    """Return each draw's log ratio of joint densities, up to a constant, once the errors are multiplied by `scale`.

    `misses` is (draw, anchor), in errors. The second value is the largest share of the posterior's precision that
    the change of one anchor takes away.
    """
    precision, kept = np.linalg.inv(correlation), scale != MUTED
    pulls, left = misses @ precision, misses[:, kept] / scale[kept]
    after = (left @ np.linalg.inv(correlation[kept][:, kept]) * left).sum(axis=1)
    removed = pulls.var(axis=0) / np.diagonal(precision) * (1 - scale**-2.0)
    return 0.5 * ((pulls * misses).sum(axis=1) - after), float(removed.max())


def _correlation(fit: Fit) -> Floats:
    """(anchor, anchor): of the errors, as the likelihood has it."""
    observed = [
        None if anchor.se == MUTED or by_prior(anchor, fit.settings, fit.panel) else anchor
        for anchor in fit.anchors
    ]
    return anchor_correlation(observed, map(fit.effective_se, fit.anchors))


def _rescaled(fit: Fit, scale: Sequence[float]) -> list[Anchor]:
    anchors, ids = [], [anchor.id for anchor in fit.anchors]
    for anchor, factor, row in zip(fit.anchors, scale, _correlation(fit), strict=True):
        if factor != MUTED:
            aged = tuple(
                (other, float(row[ids.index(other)])) for other, _ in anchor.correlations if other in ids
            )
            se = fit.effective_se(anchor) * factor
            anchors.append(replace(anchor, se=se, widen=1.0, weight=None, correlations=aged))
        # A test that shows in the sales has to keep those weeks out, or it would be predicted from itself.
        elif anchor.recorded != "usual":
            anchors.append(anchor.muted())
    return anchors
