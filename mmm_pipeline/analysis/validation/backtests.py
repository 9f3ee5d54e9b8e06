"""Refits at past dates, scored on the weeks that followed. The latest origin is the holdout."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...anchors import Anchor
from ...errors import InputError
from ...model import Fit, check_settings, quick_fits
from ...panel import Panel
from ...results import Check, Findings
from ..roas import summarise
from .scores import SCORES, score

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


def backtest_findings(calibrated: Fit, interval: float) -> Findings:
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
    rows, weeks = [], []
    for fit in fits:
        origin = len(fit.panel.weeks)
        coming = panel.select_weeks(slice(origin, origin + horizon))
        draws, actual = fit.forecast(coming, observed=True).sum(axis=2), coming.outcome.sum(axis=1)
        place = {"model": fit.name, "origin": coming.weeks[0]}
        rows.append(
            place
            | {"holdout": origin == origins[0], "anchors": len(fit.anchors)}
            | score(draws, actual, interval)
        )
        weeks.append(
            pd.DataFrame(
                place | {"week": coming.weeks, "actual": actual} | summarise("predicted", draws, interval)
            )
        )
    if not rows:
        return Findings()
    table = pd.DataFrame(rows)
    mean = table[table["model"] == "calibrated"][list(SCORES)].mean()
    detail = (
        f"Out of time, the calibrated model missed by {mean['mape']:.1%} on average, and its {interval:.0%} intervals "
        f"held {mean['coverage']:.0%} of the weeks. This says nothing of whether its ROAS is right."
    )
    problems = (
        [f"{detail} Look for a driver that it lacks."]
        if mean["coverage"] < MIN_COVERAGE_SHARE * interval
        else []
    )
    tables = {"backtests": table, "backtest_weeks": pd.concat(weeks, ignore_index=True)}
    return Findings(tables, (Check.of("predicts_out_of_time", problems, detail),))


def _can_test(fit: Fit, origin: int, horizon: int) -> bool:
    if origin < MIN_TRAINING_WEEKS or np.all(fit.panel.excluded[origin : origin + horizon]):
        return False
    past = fit.panel.select_weeks(slice(origin))
    try:
        check_settings(past, fit.settings, known_by(fit.anchors, past))
    except InputError:
        return False
    return True
