"""The checks that can hold a run. An experiment that disagrees with the naive model is not among them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..config.operations import GateSettings
from ..model import Fit
from ..model.diagnostics import MAX_DIVERGENT_SHARE, MAX_RHAT, MIN_ESS
from ..panel import Floats, Panel
from ..results import Check

RECENT_WEEKS = 13
_HEADROOM = 1.5  # on the wildest week that the history has
_MATERIAL = 0.01  # of a usual week's total
_SPEND_PEAKS = 5
_NAMED = 5


def convergence_check(calibrated: Fit, naive: Fit) -> Check:
    """The naive model is only a comparison, so its failure asks for a look and holds nothing."""
    problems = [
        f"The {fit.name} model did not converge in {found.attempts} attempts: R-hat {found.rhat:.3f} "
        f"(at most {MAX_RHAT}), ROAS ESS {found.min_ess:.0f} (at least {MIN_ESS}), {found.divergences} "
        f"divergences in {found.draws} draws (at most {MAX_DIVERGENT_SHARE:.0%}). "
        + (
            "Look first at any anchor in conflict (the checks anchor_conflict and anchor_units), since more "
            "draws will not mend a wrong metric or unit. Otherwise raise"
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


def new_weeks_check(panel: Panel, trusted: Panel | None, settings: GateSettings) -> Check:
    """Weeks that the published run did not have, or had with other figures, against what its history allows.

    With nothing published, the last week is judged against the others.
    """
    trusted = trusted or panel.select_weeks(slice(None, -1))
    problems = [*_outcome_problems(panel, trusted, settings.max_week_ratio), *_spend_problems(panel, trusted)]
    if problems:
        more = [f"And {len(problems) - _NAMED} more."] if len(problems) > _NAMED else []
        remedy = (
            "Correct the file or list the week under exclude_weeks; if it is right, `mmm release` the run."
        )
        problems = [*problems[:_NAMED], *more, remedy]
    return Check.of("new_weeks", problems, "No new or restated week is out of line with the history.", "fail")


def _outcome_problems(panel: Panel, trusted: Panel, max_ratio: float) -> Iterator[str]:
    now, before = _outcomes(panel), _outcomes(trusted)
    known = before.reindex(index=now.index, columns=now.columns)
    ratios, seen = now / _recent(now), (before / _recent(before)).reindex(columns=now.columns)
    # A business with a Black Friday has had such a week before, and a small geo has had empty ones.
    highest = np.fmax(max_ratio, _HEADROOM * seen.max())
    lowest = np.fmin(1 / max_ratio, seen.min() / _HEADROOM)
    odd = (ratios.gt(highest) | ratios.lt(lowest)) & ~np.isclose(now, known)
    # A geo with a handful of sales has wild weeks, which do the total no harm.
    usual = _recent(now)
    odd &= (now - usual).abs().gt(_MATERIAL * usual[""], axis=0)
    for week, flags in odd[odd.any(axis=1)].iterrows():
        geo = flags.idxmax()
        yield (
            f"The week of {week:%Y-%m-%d} has an outcome of {now.at[week, geo]:,.0f}{geo}, "
            f"{ratios.at[week, geo]:,.2f} times the median of the weeks before it."
        )


def _outcomes(panel: Panel) -> pd.DataFrame:
    """The total, then each geo, under the words that name it in a message."""
    columns = {"": panel.outcome.sum(axis=1)}
    if not panel.is_national:
        columns |= {f' in geo "{geo}"': panel.outcome[:, i] for i, geo in enumerate(panel.geos)}
    return pd.DataFrame(columns, index=panel.weeks)


def _recent(outcomes: pd.DataFrame) -> pd.DataFrame:
    median = outcomes.rolling(RECENT_WEEKS, min_periods=4).median().shift()
    return median.where(median > 0)


def _spend_problems(panel: Panel, trusted: Panel) -> Iterator[str]:
    now, before = (pd.DataFrame(p.spend.sum(axis=1), p.weeks, list(p.channels)) for p in (panel, trusted))
    peaks = before.max().reindex(now.columns).fillna(0)
    # A small channel may well grow fivefold, but hardly past the whole budget as well.
    odd = now.gt(np.maximum(_SPEND_PEAKS * peaks, _HEADROOM * before.sum(axis=1).max()))
    for channel in now.columns[odd.any()]:
        week = odd[channel].idxmax()
        yield (
            f'The week of {week:%Y-%m-%d} has a spend of {now.at[week, channel]:,.0f} on "{channel}", '
            f"whose highest so far was {peaks[channel]:,.0f}."
        )
