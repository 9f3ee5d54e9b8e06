"""The checks on the fit itself."""

import numpy as np

from ...config.operations import GateSettings
from ...model import Fit
from ...model.diagnostics import MAX_DIVERGENT_SHARE, MAX_RHAT, MIN_ESS
from ...panel import Floats
from ...results import Check

RECENT_WEEKS = 13


def convergence_check(calibrated: Fit, naive: Fit) -> Check:
    """The naive model is only a comparison, so its failure asks for a look and holds nothing."""
    problems = [
        f"The {fit.name} model did not converge in {found.attempts} attempts: R-hat {found.rhat:.3f} "
        f"(at most {MAX_RHAT}), ROAS ESS {found.min_ess:.0f} (at least {MIN_ESS}), {found.divergences} "
        f"divergences in {found.draws} draws (at most {MAX_DIVERGENT_SHARE:.0%}). "
        + (
            "Look first at any anchor in conflict, which more draws will not mend. Otherwise raise"
            if fit.anchors
            else "Raise"
        )
        + " model.sampler.draws or target_accept."
        for fit in (calibrated, naive)
        if not (found := fit.diagnostics).converged
    ]
    found = calibrated.diagnostics
    passed = f"R-hat {found.rhat:.3f}, lowest ROAS ESS {found.min_ess:.0f}, {found.divergences} divergences."
    return Check.of("convergence", problems, passed, "review" if found.converged else "fail")


def baseline_check(baseline: Floats, settings: GateSettings) -> Check:
    """`baseline` is (draw, week): the outcome without media. One noisy week below zero proves nothing."""
    quarters = np.array_split(baseline, max(baseline.shape[1] // RECENT_WEEKS, 1), axis=1)
    chance = float((baseline.mean(axis=1) < 0).mean())
    worst = max(float((quarter.mean(axis=1) < 0).mean()) for quarter in quarters)
    remedy = "Look for an anchor or a prior in the wrong unit, or for a missing driver of demand."
    if chance > settings.max_negative_baseline_chance:
        detail = (
            f"Media is credited with more than the whole outcome, with a chance of {chance:.0%}. {remedy}"
        )
        return Check("baseline", "fail", detail)
    if worst > settings.max_negative_baseline_chance:
        return Check(
            "baseline", "review", f"In one quarter the baseline is likely negative ({worst:.0%}). {remedy}"
        )
    return Check("baseline", "pass", f"The chance of a negative baseline is {chance:.0%}.")
