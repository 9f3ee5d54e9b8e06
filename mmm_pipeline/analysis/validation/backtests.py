"""Refits at past dates, scored on the weeks that followed. The latest origin is the holdout."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...anchors import Anchor
from ...errors import InputError
from ...model import Fit, check_settings, quick_fits
from ...panel import Panel
from ...results import Check, Findings
from ..plan.habit import habit_of
from ..roas import summarise
from .scores import score

MIN_TRAINING_WEEKS = 26
# Misses come in runs, so coverage has to fall far below the interval before it says much.
MIN_COVERAGE_SHARE = 0.6


def known_by(anchors: Sequence[Anchor], past: Panel) -> list[Anchor]:
    """The anchors whose results were in by the last day of `past`.

    An undated one counts only if its `known_on` says so, since it is an average over later weeks too.
    """
    known = []
    for anchor in anchors:
        days = [day for day in (anchor.known_on, anchor.last_read) if day]
        if days and max(days) <= past.last_day:
            period = anchor.averaged_over
            known.append(replace(anchor, averaged_over=period and (period[0], min(period[1], past.last_day))))
    return known


def foreseen(past: Panel, coming: Panel, known: Collection[str] = ()) -> Panel:
    """The `coming` weeks as a plan would have assumed them at the end of `past`, with their real outcome.

    Spend is the default current plan. Controls are NaN, to be forecast, but for those that are `known` ahead.
    """
    controls = None
    if coming.control_values is not None:
        controls = np.where(np.isin(coming.controls, list(known)), coming.control_values, np.nan)
    return replace(coming, spend=habit_of(past).spend(len(coming.weeks)), control_values=controls)


def backtest_findings(calibrated: Fit, interval: float, known: Collection[str] = ()) -> Findings:
    """Each forecast is the one that a run would have made then. `known` are the controls that the user gives ahead."""
    panel, settings, horizon = calibrated.panel, calibrated.settings, calibrated.settings.validation.horizon
    origins = [len(panel.weeks) - horizon * (i + 1) for i in range(settings.validation.origins)]
    pasts = [
        panel.select_weeks(slice(origin)) for origin in origins if _can_test(calibrated, origin, horizon)
    ]
    fits = quick_fits(
        [
            (past, settings, known_by(calibrated.anchors, past), kind)
            for past in pasts
            for kind in (False, True)
        ]
    )
    if not fits:
        return Findings()
    rows, weeks = zip(*(_scored(fit, panel, horizon, interval, known) for fit in fits), strict=True)
    table = pd.DataFrame(rows)
    table.insert(2, "holdout", table["origin"] == panel.weeks[origins[0]])
    tables = {"backtests": table, "backtest_weeks": pd.concat(weeks, ignore_index=True)}
    return Findings(tables, (_check(table, interval),))


def _scored(
    fit: Fit, panel: Panel, horizon: int, interval: float, known: Collection[str]
) -> tuple[dict[str, object], pd.DataFrame]:
    """It is scored again with the spend that really ran, to tell the model's misses from the current plan's."""
    coming = panel.select_weeks(slice(len(fit.panel.weeks), len(fit.panel.weeks) + horizon))
    assumed, actual, spent = (
        foreseen(fit.panel, coming, known),
        coming.outcome.sum(axis=1),
        coming.spend.sum(),
    )
    draws, as_spent = (
        fit.forecast(fit.future_panel(each.spend, assumed.control_values)).sum(axis=2)
        for each in (assumed, coming)
    )
    place = {"model": fit.name, "origin": coming.weeks[0]}
    row = {
        **place,
        "anchors": len(fit.anchors),
        **score(draws, actual, interval),
        **{f"{name}_as_spent": value for name, value in score(as_spent, actual, interval).items()},
        "spend_error": assumed.spend.sum() / spent - 1 if spent else np.nan,
    }
    weeks = place | {"week": coming.weeks, "actual": actual} | summarise("predicted", draws, interval)
    return row, pd.DataFrame(weeks)


def _check(table: pd.DataFrame, interval: float) -> Check:
    mean = table[table["model"] == "calibrated"].mean(numeric_only=True)
    detail = (
        f"Out of time, knowing only what was known then, the calibrated model missed by {mean['mape']:.1%} on "
        f"average, and its {interval:.0%} intervals held {mean['coverage']:.0%} of the weeks. Told the spend that "
        f"ran, it missed by {mean['mape_as_spent']:.1%} and held {mean['coverage_as_spent']:.0%}. This says nothing "
        "of whether its ROAS is right."
    )
    if mean["coverage_as_spent"] < MIN_COVERAGE_SHARE * interval:
        advice = "Look for a driver that it lacks, or give known events in plan.future."
        return Check("predicts_out_of_time", "review", f"{detail} {advice}")
    return Check("predicts_out_of_time", "pass", detail)


def _can_test(fit: Fit, origin: int, horizon: int) -> bool:
    if origin < MIN_TRAINING_WEEKS or np.all(fit.panel.excluded[origin : origin + horizon]):
        return False
    past = fit.panel.select_weeks(slice(origin))
    try:
        check_settings(past, fit.settings, known_by(fit.anchors, past))
    except InputError:
        return False
    return True
