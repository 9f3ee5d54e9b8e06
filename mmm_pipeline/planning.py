"""What-if plans from a project's published fit. Nothing is refitted or compiled."""

from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from .analysis.look_back import due_to_table, period_of, roas_periods_table
from .analysis.plan import (
    Plan,
    Planner,
    Projection,
    changed_rules,
    complete_rules,
    describe,
    frontier_table,
    with_files_read,
)
from .analysis.plan.adoption import adopted_from, calendar_of, read_adopted, write_adopted
from .analysis.plan.inputs import read_calendar, with_dates
from .analysis.plan.pacing import pacing_findings
from .config import Project, load_project
from .config.plan import (
    ADOPTED_FILE,
    AdoptedPlan,
    Amounts,
    PlanSettings,
    checked_amounts,
    margin_problem,
    plan_files,
)
from .config.portfolio import SETTINGS_FILE
from .errors import DamagedFile, InputError, problem_at, suggest
from .model import Fit
from .panel import Panel
from .results import Check, Findings
from .runs import StoredRun, published_run, stored_run
from .runs.releases import missing_run_message, published_id

type Calendar = dict[str, Any] | pd.DataFrame | str | Path

_KEPT_PROJECTIONS = 4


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
    def tables(self) -> dict[str, pd.DataFrame]:
        return dict(self.findings.tables)

    @property
    def plan(self) -> pd.DataFrame:
        """A row for each paid channel."""
        return self.tables["plan"]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The verdict, the totals, the gain with its interval and the chance of a loss."""
        return dict(self.tables["plan_summary"].to_dict("records")[0])

    @property
    def weeks(self) -> pd.DataFrame:
        return self.tables["plan_weeks"]

    @property
    def months(self) -> pd.DataFrame:
        return self.tables["plan_months"]

    @property
    def geos(self) -> pd.DataFrame | None:
        """A row for each geo and channel, in a per-geo plan."""
        return self.tables.get("plan_geos")

    @property
    def forecast(self) -> pd.DataFrame:
        return self.tables["forecast"]

    @property
    def forecast_summary(self) -> pd.DataFrame:
        return self.tables["forecast_summary"]

    @property
    def assumptions(self) -> pd.DataFrame:
        return self.tables["plan_assumptions"]

    @property
    def calendar(self) -> dict[str, Any]:
        """Each channel's weekly amounts, in the form that `calendar` and `baseline` take."""
        return calendar_of(self.solution)

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.findings.checks

    @cached_property
    def frontier(self) -> pd.DataFrame:
        return frontier_table(self.solution, self.project.settings.interval)

    def workbook(self, *, frontier: bool = True) -> bytes:
        """Return the tables as an .xlsx file, which can be edited and passed back."""
        from .report.support import EVIDENCE_TABLES
        from .report.workbook import plan_workbook

        run = stored_run(self.project, self.run_id)
        evidence = (
            {name: run.table(name) for name in run.table_names if name in EVIDENCE_TABLES} if run else {}
        )
        tables = evidence | self.tables | ({"frontier": self.frontier} if frontier else {})
        return plan_workbook(self.project.settings, tables)

    def adopt(self, name: str = "") -> Path:
        """Make this the plan that later runs compare spend and outcome with, and return the file that holds it."""
        write_adopted(
            self.project, adopted_from(self.solution, self.run_id, name, self.project.settings.interval)
        )
        return self.project.folder / ADOPTED_FILE


@dataclass(frozen=True, eq=False)
class Planning:
    """A published run and the project's settings, read once to answer many what-ifs. Threads may share it.

    `changes` replace any settings under `plan`, after those of the named `scenario`.
    """

    project: Project = field(repr=False)
    run: StoredRun
    fit: Fit = field(repr=False)
    rules: PlanSettings = field(repr=False)
    _stamps: list[object] = field(repr=False)
    _projections: deque[Projection] = field(
        default_factory=lambda: deque(maxlen=_KEPT_PROJECTIONS), repr=False
    )

    @classmethod
    def load(cls, folder: str | Path = ".") -> Self:
        project = load_project(folder)
        if (run := published_run(project)) is None:
            if run_id := published_id(project):
                raise DamagedFile(missing_run_message(project, run_id))
            raise InputError(
                f"{project.folder}: no run has been published, so there is no fit to ask. Run: mmm run"
            )
        stamps, fit = _stamps(project), run.fit("calibrated")
        return cls(project, run, fit, complete_rules(project, fit.panel, run.table("anchors")), stamps)

    @property
    def run_id(self) -> str:
        return self.run.id

    @property
    def panel(self) -> Panel:
        return self.fit.panel

    @property
    def adopted(self) -> AdoptedPlan | None:
        return read_adopted(self.project)

    def is_current(self) -> bool:
        """Whether this is still the published run, and mmm.yaml and the plan's files are as they were read."""
        return published_id(self.project) == self.run_id and _stamps(self.project) == self._stamps

    def optimise(self, scenario: str | None = None, **changes: Any) -> WhatIf:
        """The best plan within the limits."""
        return WhatIf(self.project, self.run_id, self._planner(scenario, changes).best())

    def price(self, calendar: Calendar | None = None, scenario: str | None = None, **changes: Any) -> WhatIf:
        """A calendar as it is, against the current plan. A file with dates sets the plan's, unless they are stated.

        With no calendar, it is the current plan after any locks, floors, caps and set periods, scaled to the budget.
        """
        if calendar is None:
            return WhatIf(self.project, self.run_id, self._planner(scenario, changes).unoptimised())
        if isinstance(calendar, str | Path):
            sheet = changes.pop("sheet", None)
            calendar, weeks = read_calendar(self.project.folder / calendar, str(calendar), self.panel, sheet)
            changes = with_dates(changes, weeks, self.project, self.panel)
        return WhatIf(self.project, self.run_id, self._planner(scenario, changes).priced(_amounts(calendar)))

    def read_calendar(self, path: Path, name: str, sheet: str | None = None) -> dict[str, Any]:
        """Read a user's plan, or an edited workbook, for `price`. `name` is what messages call the file."""
        return read_calendar(path, name, self.panel, sheet)[0]

    def look_back(self, period: str) -> pd.DataFrame:
        """The calibrated model's rows of `roas_periods`, for a year, a quarter, a month or any dates."""
        settings, periods = self.project.settings, [period_of(self.panel, period)]
        return roas_periods_table(
            [self.fit], periods, settings.interval, counts=settings.outcome_kind == "count"
        )

    def due_to(self, period: str) -> pd.DataFrame:
        """The rows of `due_to` for such a period. One that is not over is set beside the same weeks a year before."""
        if (own := period_of(self.panel, period)).before is None:
            words = (
                f"the data do not cover the weeks a year before {own.name}, or most of either are excluded."
            )
            raise InputError(problem_at(("period",), words, section=""))
        return due_to_table(self.fit, [own], self.project.settings.interval)

    def pacing(self) -> dict[str, pd.DataFrame]:
        """The pacing tables for the plan that is adopted now, or none if there is no such plan."""
        return dict(self.pacing_findings().tables) if self.adopted else {}

    def pacing_findings(self) -> Findings:
        rules = self.rules.model_copy(update={"adopted": self.adopted})
        return pacing_findings(self.fit, rules, self.project.settings.interval)

    def drop_adopted(self) -> None:
        write_adopted(self.project, None)

    def _planner(self, scenario: str | None, changes: dict[str, Any]) -> Planner:
        settings = self.project.settings
        scenarios = settings.plan.scenarios
        if scenario is not None and scenario not in scenarios:
            raise InputError(
                f'mmm.yaml, plan.scenarios: there is no "{scenario}". {suggest(scenario, scenarios)}'
            )
        if problem := margin_problem(changes.get("margin"), settings.outcome_kind):
            raise InputError(problem_at(("margin",), f"{problem}.", section=""))
        steps = [scenarios[scenario], changes] if scenario is not None else [changes]
        rules = changed_rules(
            self.rules, *(with_files_read(step, self.project, self.panel) for step in steps)
        )
        projection = Projection.of(self.fit, rules, *self._projections.copy())
        if projection not in self._projections.copy():
            self._projections.append(projection)
        return Planner.of(projection, rules)


def what_if(
    folder: str | Path = ".",
    scenario: str | None = None,
    *,
    calendar: Calendar | None = None,
    optimise: bool = True,
    **changes: Any,
) -> WhatIf:
    """The plan in today's mmm.yaml, or one of its scenarios, with any of its settings changed.

    what_if("acme", budget=1_500_000, channels={"tv": {"lock": "current"}}).plan

    With a `calendar`, or with `optimise` off, the answer is priced and not optimised: see `Planning.price`.
    """
    planning = Planning.load(folder)
    if optimise and calendar is None:
        return planning.optimise(scenario, **changes)
    return planning.price(calendar, scenario, **changes)


def _amounts(calendar: dict[str, Any] | pd.DataFrame) -> Amounts:
    if isinstance(calendar, pd.DataFrame):
        if not {"week", "channel", "planned_spend"} <= set(calendar):
            raise InputError(
                problem_at(("calendar",), "it needs the columns week, channel and planned_spend.", "")
            )
        days = pd.to_datetime(calendar["week"]).dt.strftime("%Y-%m-%d")
        sums = calendar["planned_spend"].groupby([calendar["channel"], days]).sum()
        calendar = {channel: own.droplevel(0).to_dict() for channel, own in sums.groupby(level=0)}
    return checked_amounts(calendar, "calendar")


def _stamps(project: Project) -> list[object]:
    files = [
        project.folder / SETTINGS_FILE,
        *(project.folder / name for name in plan_files(project.settings.plan)),
    ]
    return [path.is_file() and (path.stat().st_size, path.stat().st_mtime_ns) for path in files]
