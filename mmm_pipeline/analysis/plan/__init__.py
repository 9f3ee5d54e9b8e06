"""Plans and their forecasts, from a fit alone."""

from .baseline import current_path
from .curves import frontier_table
from .findings import describe, plan_findings
from .inputs import complete_rules, with_files_read, with_plan_inputs
from .plan import Plan
from .planner import Planner, make_plan
from .projection import Projection, planning_draws
from .scenarios import changed_rules, scenario_findings

__all__ = [
    "Plan",
    "Planner",
    "Projection",
    "changed_rules",
    "complete_rules",
    "current_path",
    "describe",
    "frontier_table",
    "make_plan",
    "plan_findings",
    "planning_draws",
    "scenario_findings",
    "with_files_read",
    "with_plan_inputs",
]
