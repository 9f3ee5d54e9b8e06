"""Weighs the figures that look like slips: a run is held where mending them would change its advice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...config import Settings
from ...errors import InputError
from ...model import Fit, fit_model
from ...panel import Panel
from ...results import Check, Findings
from ...screening import Context, Suspect, listed, mended, restated_figures, screen
from ..plan import make_plan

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
    """The run that a new one is compared with. `suspects` is its table, and `released` says that it was held."""

    panel: Panel
    settings: Settings
    suspects: pd.DataFrame | None = None
    released: bool = False


def weeks_findings(
    calibrated: Fit, settings: Settings, context: Context, published: Published | None
) -> Findings:
    """The table `suspects`, the check that holds the run for some of them, and the one that lists the others."""
    panel, earlier = calibrated.panel, _table([])
    restated = []
    if published:
        earlier = earlier if published.suspects is None else published.suspects
        restated = restated_figures(panel, settings, published.panel, published.settings)
    vouched = earlier[earlier["verdict"] != HARMLESS].assign(verdict=CONFIRMED)
    verdicts = dict.fromkeys(restated, "")
    for suspect in screen(mended(panel, restated), settings, context):
        if suspect.finding not in (each.finding for each in restated):
            verdicts[suspect] = _standing(suspect, panel, published, vouched, earlier) if published else ""
    fresh = [suspect for suspect, verdict in verdicts.items() if not verdict]
    decisive, effect = _weigh(fresh, calibrated, settings)
    verdicts |= {suspect: HELD if suspect in decisive else HARMLESS for suspect in fresh}

    # A confirmation keeps its own weeks. Were it to grow with the data, it would cover later slips too.
    rows = [each for each in verdicts.items() if each[1] != CONFIRMED or not _covered(each[0], vouched)]
    table = pd.concat([_table(rows), vouched], ignore_index=True).astype(_COLUMNS)
    harmless = [suspect for suspect in fresh if suspect not in decisive]
    confirm = "If the figures are right, `mmm release` confirms them for good."
    checks = (
        Check.of(
            NEW_WEEKS,
            [*listed(decisive), *filter(None, [effect]), confirm] if decisive else [],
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


def _table(rows: Sequence[tuple[Suspect, str]]) -> pd.DataFrame:
    records = [(str(each.series), each.first, each.last, verdict, each.finding) for each, verdict in rows]
    return pd.DataFrame(records, columns=list(_COLUMNS)).astype(_COLUMNS)


def _standing(
    suspect: Suspect, panel: Panel, published: Published, vouched: pd.DataFrame, earlier: pd.DataFrame
) -> str:
    """The verdict that the published run already has on these figures, if any."""
    if suspect.first > published.panel.last_day or not _same_figures(suspect, panel, published.panel):
        return ""
    if published.released or _covered(suspect, vouched):
        return CONFIRMED
    same = earlier[["series", "first", "last"]].eq(_table([(suspect, "")]).iloc[0, :3]).all(axis=1)
    return HARMLESS if same.any() else ""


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


def _weigh(suspects: Sequence[Suspect], fit: Fit, settings: Settings) -> tuple[list[Suspect], str]:
    """The suspects that decide the advice, and what mending them would change. One refit serves them all."""
    if not suspects or any(suspect.mend is None for suspect in suspects):
        return sorted(suspects, key=lambda suspect: suspect.mend is not None), ""
    try:
        other = fit_model(mended(fit.panel, suspects), fit.settings, fit.anchors, calibrated=True)
        effect = _effect(fit, other, settings)
    except InputError:  # The anchors or the plan's limits suit only the figures as given, so they do matter.
        return list(suspects), ""
    return list(suspects) if effect else [], effect


def _effect(given: Fit, other: Fit, settings: Settings) -> str:
    """How the advice differs between the fits, or nothing if it is much the same."""
    channels, changes = given.panel.channels, []
    was, became = (np.median(fit.roas, axis=0) for fit in (given, other))
    measured = np.isfinite(was) & ~np.isin(channels, [*given.unmeasured, *other.unmeasured])
    moves = np.where(measured, np.abs(np.log(became / was)), 0)
    if moves[i := moves.argmax()] > np.log(MAX_ROAS_FACTOR):
        changes.append(f'"{channels[i]}" would return {became[i]:,.3g} per unit of spend, not {was[i]:,.3g}')
    was, became = (make_plan(fit, settings.plan).planned for fit in (given, other))
    if (moves := np.abs(became - was)).sum() > MAX_BUDGET_SHARE * min(was.sum(), became.sum()):
        i = moves.argmax()
        changes.append(f'the plan would give "{channels[i]}" {became[i]:,.0f}, not {was[i]:,.0f}')
    return f"With the expected figures, {', and '.join(changes)}." if changes else ""
