"""The saved scenarios under a new fit. No scenario can stop the run that prices it."""

from typing import Any

import pandas as pd

from ..analysis.plan import Planner, Projection, changed_rules
from ..analysis.plan.findings import own_rules
from ..analysis.plan.tables import plan_tables
from ..config import Settings
from ..config.plan import checked_amounts
from ..errors import InputError
from ..model import Fit
from ..panel import Panel
from ..results import Findings
from .store import Scenario, Store

_FIGURES = (
    "planned_spend",
    "planned_forecast",
    "gain",
    "gain_low",
    "gain_high",
    "profit_gain",
    "goal_chance",
)
_COLUMNS = {
    "id": "str",
    "scenario": "str",
    **dict.fromkeys(("saved_at", "start", "end"), "datetime64[us]"),
    **dict.fromkeys((*_FIGURES, "forecast_when_saved"), "float"),
    "note": "str",
}


def saved_findings(store: Store | None, fit: Fit, settings: Settings) -> Findings:
    """The table `saved_scenarios`, which is empty without a store."""
    scenarios, damaged = store.all() if store else ([], [])
    rows: list[dict[str, Any]] = []
    latest: tuple[Projection, ...] = ()
    # Those with the same dates follow one another, and so share their forecast of the baseline.
    for scenario in sorted(scenarios, key=lambda each: (each.content.end, each.content.start), reverse=True):
        content = scenario.content
        row = {
            "id": scenario.id,
            "scenario": scenario.name,
            "saved_at": scenario.saved_at.replace(tzinfo=None),
        }
        row |= {"start": content.start, "end": content.end, "forecast_when_saved": content.forecast}
        try:
            rules = changed_rules(own_rules(settings), content.changes)
            latest = (Projection.of(fit, rules, *latest),)
            plan = Planner.of(latest[0], rules).priced(checked_amounts(content.calendar, "calendar"))
        except InputError as error:
            rows.append(row | {"note": why_not_priced(scenario, fit.panel, error)})
        else:
            summary = plan_tables(plan, settings.interval)["plan_summary"].iloc[0]
            passed = summary["weeks_passed"]
            note = f"Weeks passed: {passed}. Its spend and changes are those of the rest." if passed else ""
            rows.append(row | summary[list(_FIGURES)].to_dict() | {"note": note})
    rows += [{"scenario": "", "note": problem} for problem in damaged]
    return Findings({"saved_scenarios": pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)})


def why_not_priced(scenario: Scenario, panel: Panel, error: InputError) -> str:
    return "Its weeks are over." if scenario.content.end <= panel.last_day else " ".join(error.problems)
