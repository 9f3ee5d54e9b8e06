"""What-if plans: the project's plan with some of its settings changed."""

from functools import reduce
from typing import Any

import pandas as pd
from pydantic import ValidationError

from ...config import Settings
from ...config.plan import PlanSettings, plan_problems
from ...errors import InputError
from ...model import Fit
from ...results import Findings
from .findings import own_rules
from .planner import Planner
from .projection import Projection
from .tables import plan_tables


def changed_rules(settings: PlanSettings, *changes: dict[str, Any]) -> PlanSettings:
    """The settings after each of the changes. Raises InputError for a change that is not valid."""
    try:
        return reduce(PlanSettings.changed, changes, settings)
    except ValidationError as error:
        raise InputError(*plan_problems(error)) from None


def scenario_findings(calibrated: Fit, settings: Settings) -> Findings:
    """`scenarios` has a row like `plan_summary` for each one, and `scenario_plans` their channels."""
    found: dict[str, dict[str, pd.DataFrame]] = {}
    latest: tuple[Projection, ...] = ()
    for name, changes in settings.plan.scenarios.items():
        rules = changed_rules(own_rules(settings), changes)
        latest = (Projection.of(calibrated, rules, *latest),)
        found[name] = plan_tables(Planner.of(latest[0], rules).best(), settings.interval)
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
