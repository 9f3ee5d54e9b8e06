"""Accounts for every unit of outcome and spend between the files and the panel."""

import numpy as np
import pandas as pd

from ..results import Check
from .measures import Kind, LoadedSource
from .periods import WeekParts
from .reading import Reading
from .rows import Fate
from .wording import amount

_SET_ASIDE = [fate for fate in Fate if fate not in (Fate.USED, Fate.AFTER_AS_OF)]


def reconciliation(reading: Reading) -> pd.DataFrame:
    """Return for each source the sum of its rows, what was set aside and why, and what reached the panel."""
    kinds: tuple[Kind, ...] = ("outcome", "spend")
    return pd.DataFrame(
        _account(reading, loaded, kind) for loaded in reading.weekly for kind in kinds if loaded.of_kind(kind)
    )


def reconciliation_check(reading: Reading, table: pd.DataFrame) -> Check:
    totals = {"outcome": np.nansum(reading.panel.outcome), "spend": reading.panel.spend.sum()}
    left_out = table[[*(fate.name.lower() for fate in _SET_ASIDE), "outside_period"]].sum(axis=1)
    problems = []
    for kind, in_panel in totals.items():
        own = table["measure"] == kind
        expected = (table["in_files"] - left_out)[own].sum()
        if not np.isclose(expected, in_panel, rtol=1e-8, atol=1e-8 * table["in_files"][own].abs().sum()):
            problems.append(
                f"The files leave {amount(expected)} of {kind}, but the panel has {amount(in_panel)}."
            )
    passed = f"Outcome of {amount(totals['outcome'])} and spend of {amount(totals['spend'])} match the files."
    return Check.of("reconciliation", problems, passed, "fail")


def _account(reading: Reading, loaded: LoadedSource, kind: Kind) -> dict[str, str | float]:
    """Return one source's line. It is summed from the rows in NumPy, as a check on the panel's SQL."""
    rows = loaded.rows
    counted = ~reading.panel.excluded if kind == "outcome" else np.ones(len(reading.weeks), bool)
    outside = 1 - WeekParts.between(rows.periods, reading.weeks).share_within(counted)
    by_fate, outside_period = np.zeros(len(Fate)), 0.0
    cell = np.multiply(rows.period.clip(0), len(Fate), dtype=np.intp)
    cell += rows.fate
    for measure in loaded.measures:
        if measure.kind == kind:
            blank = np.isnan(measure.values)
            values = np.where(blank, 0, measure.values) if blank.any() else measure.values
            sums = np.bincount(cell, values, len(outside) * len(Fate)).reshape(-1, len(Fate))
            by_fate += sums.sum(axis=0)
            outside_period += float(sums[:, Fate.USED] @ outside)
    return {
        "source": loaded.key,
        "file": rows.name,
        "measure": kind,
        "in_files": by_fate.sum(),
        **{fate.name.lower(): by_fate[fate] for fate in _SET_ASIDE},
        "outside_period": outside_period + by_fate[Fate.AFTER_AS_OF],
        "in_panel": sum(
            np.nansum(values) for key, values in reading.weekly[loaded].items() if key[0] == kind
        ),
    }
