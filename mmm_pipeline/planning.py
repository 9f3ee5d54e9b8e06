"""What-if plans from a project's published fit. Nothing is refitted, compiled or written."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from .analysis.plan import Plan, complete_rules, describe, frontier_table, scenario_plan, with_baseline_read
from .config import Project, load_project
from .config.plan import margin_problem
from .errors import DamagedFile, InputError, suggest
from .results import Check, Findings
from .runs import published_run
from .runs.releases import missing_run_message, published_id


@dataclass(frozen=True, eq=False)
class WhatIf:
    """The tables have the columns of a run's tables of the same names."""

    project: Project = field(repr=False)
    run_id: str
    solution: Plan = field(repr=False)

    @cached_property
    def findings(self) -> Findings:
        return describe(self.solution, self.project.settings.interval)

    @property
    def plan(self) -> pd.DataFrame:
        """A row for each paid channel."""
        return self.findings.tables["plan"]

    @property
    def summary(self) -> dict[str, Any]:
        """The verdict, the totals, the gain with its interval and the chance of a loss."""
        return dict(self.findings.tables["plan_summary"].to_dict("records")[0])

    @property
    def weeks(self) -> pd.DataFrame:
        return self.findings.tables["plan_weeks"]

    @property
    def geos(self) -> pd.DataFrame | None:
        """A row for each geo and channel, in a per-geo plan."""
        return self.findings.tables.get("plan_geos")

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.findings.checks

    @cached_property
    def frontier(self) -> pd.DataFrame:
        return frontier_table(self.solution, self.project.settings.interval)


def what_if(folder: str | Path = ".", scenario: str | None = None, **changes: Any) -> WhatIf:
    """The plan in today's mmm.yaml, or one of its scenarios, with any of its settings changed.

    what_if("acme", budget=1_500_000, channels={"tv": {"lock": "current"}}).plan
    """
    project = load_project(folder)
    scenarios = project.settings.plan.scenarios
    if scenario is not None and scenario not in scenarios:
        raise InputError(
            f'mmm.yaml, plan.scenarios: there is no "{scenario}". {suggest(scenario, scenarios)}'
        )
    if problem := margin_problem(changes.get("margin"), project.settings.outcome_kind):
        raise InputError(f"margin: {problem}.")
    if (run := published_run(project)) is None:
        if run_id := published_id(project):
            raise DamagedFile(missing_run_message(project, run_id))
        raise InputError(
            f"{project.folder}: no run has been published, so there is no fit to ask. Run: mmm run"
        )
    fit = run.fit("calibrated")
    steps = [scenarios[scenario], changes] if scenario is not None else [changes]
    steps = [with_baseline_read(step, project.folder, fit.panel) for step in steps]
    rules = complete_rules(project, fit.panel, run.table("anchors"))
    return WhatIf(project, run.id, scenario_plan(fit, rules, *steps))
