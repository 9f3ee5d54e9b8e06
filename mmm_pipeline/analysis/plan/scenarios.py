"""What-if plans: the project's plan with some of its settings changed."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from pydantic import ValidationError

from ...config import Settings
from ...config.plan import PlanSettings, plan_problems
from ...errors import InputError
from ...model import Fit
from ...results import Findings
from .findings import describe
from .limits import OutOfReach
from .planner import make_plan

_MOVE_SETTINGS = {"max_move", "max_move_untested", "scale_limits"}


def changed_rules(settings: PlanSettings, changes: dict[str, Any]) -> PlanSettings:
    try:
        return settings.changed(changes)
    except ValidationError as error:
        raise InputError(*plan_problems(error)) from None


def within_reach[T](
    attempt: Callable[[PlanSettings], T], settings: PlanSettings, changes: dict[str, Any]
) -> T:
    """`attempt` under the changed settings.

    A what-if that says nothing of move limits, and cannot be met within them, has them scaled to its budget.
    """
    try:
        return attempt(changed_rules(settings, changes))
    except OutOfReach:
        if not changes or changes.keys() & _MOVE_SETTINGS:
            raise
        return attempt(changed_rules(settings, changes | {"scale_limits": True}))


def what_if_findings(fit: Fit, settings: Settings, changes: dict[str, Any]) -> Findings:
    rules = settings.plan.changed({"margin": settings.plan.margin or settings.margin})
    return describe(within_reach(lambda each: make_plan(fit, each), rules, changes), settings.interval)


def scenario_findings(calibrated: Fit, settings: Settings) -> Findings:
    """`scenarios` has a row like `plan_summary` for each named scenario, and `scenario_plans` their channels."""
    found = {
        name: what_if_findings(calibrated, settings, changes).tables
        for name, changes in settings.plan.scenarios.items()
    }

    def stacked(table: str, *least_columns: str) -> pd.DataFrame:
        if not found:
            return pd.DataFrame(
                {"scenario": pd.Series(dtype=str)} | {name: pd.Series(dtype=float) for name in least_columns}
            )
        parts = pd.concat({name: tables[table] for name, tables in found.items()}, names=["scenario"])
        return parts.reset_index("scenario").reset_index(drop=True)

    spend = ("current_spend", "planned_spend", "gain")
    return Findings({"scenarios": stacked("plan_summary", *spend), "scenario_plans": stacked("plan", *spend)})
