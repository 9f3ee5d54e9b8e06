"""What-if plans: the project's plan with some of its settings changed."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import pandas as pd
from pydantic import ValidationError

from ...config import Settings
from ...config.plan import PlanSettings, plan_problems
from ...errors import InputError
from ...model import Fit
from ...results import Findings
from .findings import describe, own_rules
from .limits import OutOfReach
from .planner import Plan, make_plan

_MOVE_SETTINGS = {"max_move", "max_move_untested", "scale_limits"}
_MONEY_SETTINGS = {"budget", "budget_change", "channels"}


def scenario_plan(fit: Fit, settings: PlanSettings, *changes: dict[str, Any]) -> Plan:
    return within_reach(lambda rules: make_plan(fit, rules), settings, *changes)


def within_reach[T](
    attempt: Callable[[PlanSettings], T], settings: PlanSettings, *changes: dict[str, Any]
) -> T:
    """`attempt` under the settings after each of the changes.

    Move limits that the changes leave alone are scaled to a budget that would be out of their reach.
    """
    try:
        rules = reduce(PlanSettings.changed, changes, settings)
    except ValidationError as error:
        raise InputError(*plan_problems(error)) from None
    try:
        return attempt(rules)
    except OutOfReach:
        changed = set().union(*changes)
        if changed & _MOVE_SETTINGS or not changed & _MONEY_SETTINGS:
            raise
        return attempt(rules.changed({"scale_limits": True}))


def scenario_findings(calibrated: Fit, settings: Settings) -> Findings:
    """`scenarios` has a row like `plan_summary` for each one, and `scenario_plans` their channels."""
    found = {
        name: describe(scenario_plan(calibrated, own_rules(settings), changes), settings.interval).tables
        for name, changes in settings.plan.scenarios.items()
    }
    if not found:
        money = dict.fromkeys(("current_spend", "planned_spend", "gain"), float)
        empty = pd.DataFrame(columns=["scenario", "channel", *money]).astype(
            {"scenario": str, "channel": str} | money
        )
        return Findings({"scenarios": empty.drop(columns="channel"), "scenario_plans": empty})

    def stacked(table: str) -> pd.DataFrame:
        parts = pd.concat({name: tables[table] for name, tables in found.items()}, names=["scenario"])
        return parts.reset_index("scenario").reset_index(drop=True)

    return Findings({"scenarios": stacked("plan_summary"), "scenario_plans": stacked("plan")})
