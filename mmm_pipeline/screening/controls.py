"""Controls that are the outcome over again, or a step on the way to it. Either takes media's credit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..ingest.readiness import FUNNEL_STEP, NEARLY_OUTCOME
from ..panel import Panel
from .series import Series
from .suspect import Suspect

_LEAST_WEEKS = 12


def find_mediators(panel: Panel) -> Iterator[Suspect]:
    for series in (Series("control", name) for name in panel.controls):
        if (alike := _moves_with_outcome(series, panel)) > NEARLY_OUTCOME:
            yield _without(
                series, panel, f"moves with the outcome from week to week (correlation {alike:.2f})"
            )
        elif FUNNEL_STEP.search(str(series.name).replace("_", " ")):
            yield _without(series, panel, "is named like a step on the way to a sale")


def _moves_with_outcome(series: Series, panel: Panel) -> float:
    """The correlation of the weekly changes, which a shared trend or season does not raise."""
    changes = [
        np.diff(values / (np.nanmean(np.abs(values), axis=0) + np.finfo(float).tiny), axis=0)
        for values in (series.cells(panel)[..., 0], panel.outcome)
    ]
    own, outcome = (each[np.isfinite(changes[1])] for each in changes)
    length = np.linalg.norm(own) * np.linalg.norm(outcome)
    # A flag may well explain the few weeks that dwarf all others.
    return (
        float(own @ outcome / length)
        if length and np.count_nonzero(own) > max(len(own) / 2, _LEAST_WEEKS)
        else 0.0
    )


def _without(series: Series, panel: Panel, evidence: str) -> Suspect:
    finding = f"A control seems to be a result of media, and so takes its credit: {series} {evidence}."
    suspect = Suspect.of(series, panel, slice(None), finding, "Take it out of controls in mmm.yaml.", None)
    return replace(suspect, mend=lambda given: series.with_cells(given, 0 * series.cells(given)))
