"""The budget plan, from a fit alone."""

from .baseline import current_path
from .findings import plan_findings
from .inputs import with_plan_inputs
from .planner import Plan, make_plan
from .scenarios import scenario_findings
from .surface import planning_draws

__all__ = [
    "Plan",
    "current_path",
    "make_plan",
    "plan_findings",
    "planning_draws",
    "scenario_findings",
    "with_plan_inputs",
]
