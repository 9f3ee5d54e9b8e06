"""A plan's workbook. It opens on what the report's first screen says."""

from collections.abc import Iterable, Mapping

import pandas as pd

from ..config import Settings
from ..export import WORKBOOK_TABLES, workbook_bytes
from ..results import Check
from .blocks import Run
from .first_screen import first_screen
from .wording import Units

_RETURNS = (
    "roas",
    "total_roas",
    "marginal_roas",
    "roas_before",
    "roas_after",
    "marginal_roas_before",
    "marginal_roas_after",
)


def plan_workbook(
    settings: Settings, tables: Mapping[str, pd.DataFrame], checks: Iterable[Check] = ()
) -> bytes:
    """The sheet `summary`, and then the tables. For a count, each ROAS has its CPA."""
    run = Run(tables, Units(settings), tuple(checks))
    sheets = {name: tables[name] for name in WORKBOOK_TABLES if name in tables}
    if run.units.counts:
        sheets = {name: _with_cpa(run, table) for name, table in sheets.items()}
    return workbook_bytes({"summary": _summary(run), **sheets})


def _summary(run: Run) -> pd.DataFrame:
    rows = [("Failed check", check.check, check.detail) for check in run.checks if check.status == "fail"]
    if rows:
        rows.insert(
            0, ("This run was held", "Do not act on it", "Unless its report says that it was released since.")
        )
    if first := first_screen(run):
        rows += [("The plan", "", first.headline), ("For", "", first.period), *first.points]
        rows += [(note.heading.removesuffix("."), "", note.words) for note in first.notes]
    return pd.DataFrame(rows, columns=[run.units.settings.name, "In short", "In full"])


def _with_cpa(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    """The lowest return is the highest cost."""
    ends = {"": "", "_low": "_high", "_high": "_low"}
    costs = {
        name.replace("roas", "cpa") + end: run.units.shown(table[name + opposite])
        for name in _RETURNS
        for end, opposite in ends.items()
        if name + opposite in table
    }
    return table.assign(**{name: values for name, values in costs.items() if name not in table})
