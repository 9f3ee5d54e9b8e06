"""Weighs the figures that look like slips: a run is held where mending them would change its advice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...anchors import Anchor
from ...config import Settings
from ...errors import InputError
from ...ledger import Ledger
from ...model import Fit, fit_model
from ...panel import Panel
from ...results import Check, Findings
from ...screening import Context, Suspect, listed, mended, restated_figures, screen
from ..plan import make_plan
from .anchor_scale import anchor_scale_check

NEW_WEEKS, OUTLIERS, SUSPECTS = "new_weeks", "outliers", "suspects"
HELD, HARMLESS, CONFIRMED = "held", "harmless", "confirmed"
# Somewhat under a fifth and 4%, since the mended figures are only a guess.
MAX_ROAS_FACTOR, MAX_BUDGET_SHARE = 1.15, 0.03

_COLUMNS = {
    "series": "str",
    "first": "datetime64[s]",
    "last": "datetime64[s]",
    "verdict": "str",
    "finding": "str",
}
_EDGE = pd.Timedelta(weeks=2)  # by which the estimated start of a stretch may move as weeks arrive
_SAME_FIGURES = 1.5


@dataclass(frozen=True, eq=False)
class Published:
    """The run that a new one is compared with. `suspects` is its table, in which a release has vouched for the held."""

    panel: Panel
    settings: Settings
    anchors: Sequence[Anchor]
    suspects: pd.DataFrame | None


def suspect_findings(
    calibrated: Fit,
    plan: pd.DataFrame,
    audit: pd.DataFrame,
    ledger: Ledger,
    context: Context,
    settings: Settings,
    published: Published | None,
) -> Findings:
    """Weigh the figures and the anchors that look like slips. `plan` and `audit` are the run's own tables."""
    context, planned = (
        context.with_tests(ledger.table, calibrated.panel),
        plan.set_index("channel")["planned_spend"],
    )
    weeks = _weeks_findings(calibrated, planned, settings, context, published)
    anchors = anchor_scale_check(audit, ledger.unconfirmed, published.anchors if published else ())
    return Findings(weeks.tables, (*weeks.checks, anchors))


def _weeks_findings(
    calibrated: Fit, planned: pd.Series, settings: Settings, context: Context, published: Published | None
) -> Findings:
    """Return the table `suspects`, the check that holds the run for some, and the one that lists the others."""
    panel = calibrated.panel
    earlier = published.suspects if published and published.suspects is not None else _table({})
    restated = restated_figures(panel, settings, published.panel, published.settings) if published else []
    known = {suspect.key for suspect in restated}
    found = [each for each in screen(mended(panel, restated), settings, context) if each.key not in known]
    verdicts = {
        suspect: verdict
        for suspect in found
        if published and (verdict := _earlier_verdict(suspect, panel, published.panel, earlier))
    }
    fresh = [suspect for suspect in (*restated, *found) if suspect not in verdicts]
    decisive, effects = _weigh(fresh, calibrated, planned, settings)
    verdicts |= {suspect: HELD if suspect in decisive else HARMLESS for suspect in fresh}

    # A confirmation keeps its own weeks. Were it to grow with the data, it would cover later slips too.
    vouched = earlier[earlier["verdict"] != HARMLESS].assign(verdict=CONFIRMED)
    rows = {each: own for each, own in verdicts.items() if own != CONFIRMED or not _covered(each, vouched)}
    table = pd.concat([_table(rows), vouched], ignore_index=True).astype(_COLUMNS)
    harmless = [suspect for suspect in fresh if suspect not in decisive]
    effect = [f"With the expected figures, {', and '.join(effects)}."] if effects else []
    confirm = "If the figures are right, `mmm release` confirms them for good."
    checks = (
        Check.of(
            NEW_WEEKS,
            [*listed(decisive), *effect, confirm] if decisive else [],
            "No figure that looks like a slip decides the advice.",
            "fail",
        ),
        Check.of(
            OUTLIERS,
            [*listed(harmless), "The advice is much the same either way."] if harmless else [],
            "No other figure has newly come to look like a slip.",
        ),
    )
    return Findings({SUSPECTS: table}, checks)


def _table(verdicts: Mapping[Suspect, str]) -> pd.DataFrame:
    records = [(*each.key, verdict, each.finding) for each, verdict in verdicts.items()]
    return pd.DataFrame(records, columns=list(_COLUMNS)).astype(_COLUMNS)


def _earlier_verdict(suspect: Suspect, panel: Panel, before: Panel, earlier: pd.DataFrame) -> str | None:
    """Return the verdict that the published run, with this panel and these suspects, has on the same figures."""
    if suspect.first > before.last_day or not _same_figures(suspect, panel, before):
        return None
    first, last = pd.Timestamp(suspect.first), pd.Timestamp(suspect.last)
    if _covered(suspect, earlier[earlier["verdict"] != HARMLESS]):
        return CONFIRMED
    if (earlier[["series", "first", "last"]] == (str(suspect.series), first, last)).all(axis=1).any():
        return HARMLESS
    # The very weeks that a person has just vouched for can look odd in another series too, such as all spend.
    released = earlier[earlier["verdict"] == HELD]
    return CONFIRMED if ((first == released["first"]) & (last <= released["last"])).any() else None


def _covered(suspect: Suspect, vouched: pd.DataFrame) -> bool:
    own = vouched[vouched["series"] == str(suspect.series)]
    first, last = pd.Timestamp(suspect.first), pd.Timestamp(suspect.last)
    return bool(((first <= own["last"]) & (last >= own["first"] - _EDGE)).any())


def _same_figures(suspect: Suspect, panel: Panel, before: Panel) -> bool:
    series = suspect.series
    if not (series.is_in(panel) and series.is_in(before)):
        return series.is_in(panel) == series.is_in(before)
    weeks = panel.weeks[suspect.weeks(panel)].intersection(before.weeks)
    now, then = (np.nansum(np.abs(series.of(each)[each.weeks.isin(weeks)])) for each in (panel, before))
    return bool(then / _SAME_FIGURES <= now <= then * _SAME_FIGURES)


def _weigh(
    suspects: Sequence[Suspect], fit: Fit, planned: pd.Series, settings: Settings
) -> tuple[list[Suspect], list[str]]:
    """Return the suspects that decide the advice, and what mending them would change. One refit serves all."""
    if not suspects or any(suspect.mend is None for suspect in suspects):
        return sorted(suspects, key=lambda suspect: suspect.mend is not None), []
    try:
        other = fit_model(mended(fit.panel, suspects), fit.settings, fit.anchors, calibrated=True)
        effects = _effects(fit, other, planned, settings)
    except InputError:  # The anchors or the plan's limits suit only the figures as given, so they do matter.
        return list(suspects), []
    return list(suspects) if effects else [], effects


def _effects(given: Fit, other: Fit, planned: pd.Series, settings: Settings) -> list[str]:
    """Return the ways in which the advice differs between the fits."""
    channels, changes = given.panel.channels, []
    was, became = (np.median(fit.roas, axis=0) for fit in (given, other))
    measured = np.isfinite(was) & ~np.isin(channels, [*given.unmeasured, *other.unmeasured])
    moves = np.where(measured, np.abs(np.log(became / was)), 0)
    if moves[i := moves.argmax()] > np.log(MAX_ROAS_FACTOR):
        changes.append(f'"{channels[i]}" would return {became[i]:,.3g} per unit of spend, not {was[i]:,.3g}')
    was, became = planned.reindex(channels, fill_value=0).to_numpy(), make_plan(other, settings.plan).planned
    if (moves := np.abs(became - was)).sum() > MAX_BUDGET_SHARE * min(was.sum(), became.sum()):
        i = moves.argmax()
        changes.append(f'the plan would give "{channels[i]}" {became[i]:,.0f}, not {was[i]:,.0f}')
    return changes
