"""The budget plan, from a fit alone."""

from .baseline import current_path
from .curves import frontier_table
from .findings import describe, plan_findings
from .inputs import complete_rules, with_baseline_read, with_plan_inputs
from .planner import Plan, make_plan
from .scenarios import scenario_findings, scenario_plan
from .surface import planning_draws

__all__ = [
    "Plan",
    "complete_rules",
    "current_path",
    "describe",
    "frontier_table",
    "make_plan",
    "plan_findings",
    "planning_draws",
    "scenario_findings",
    "scenario_plan",
    "with_baseline_read",
    "with_plan_inputs",
]
