"""What a folder of projects has in common: the summary of them all, and the sensor that keeps the graph current."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd

from mmm_pipeline.config.portfolio import Portfolio
from mmm_pipeline.operations.status import STATES, TROUBLE, Status, status_of, status_table
from mmm_pipeline.operations.triggers import short_hash

from .automation import SENSOR_SECONDS, is_outdated, reload_graph
from .deploy.crashes import fail_dead_runs
from .lineage import Lineage
from .metadata import table_value
from .names import Names

_KEY = dg.AssetKey("projects")
_CHECK = "none_held_or_failed"
_MOST_ROWS = 200
_PROJECTS_A_TICK = 100
_SECONDS_A_TICK = 15


@dataclass
class _Survey:
    """A round of all the projects. It takes as many ticks as it needs, since Dagster gives each only a minute."""

    portfolio: Portfolio
    waiting: list[Path] = field(default_factory=list)
    lineages: dict[Path, Lineage] = field(default_factory=dict)
    statuses: list[Status] = field(default_factory=list)

    def advance(self) -> bool:
        """True once the round is complete."""
        if not self.waiting:
            self.waiting, self.lineages, self.statuses = self.portfolio.members(), {}, []
        deadline = time.monotonic() + _SECONDS_A_TICK
        for _ in range(min(len(self.waiting), _PROJECTS_A_TICK)):
            member = self.waiting.pop(0)
            self.lineages[member] = Lineage.of(member, Names.of(member))
            self.statuses.append(status_of(member))
            if time.monotonic() > deadline:
                break
        return not self.waiting


def overview_definitions(portfolio: Portfolio, loaded: Mapping[Path, Lineage]) -> dg.Definitions:
    """`loaded` is filled as the projects' own definitions are built."""
    survey = _Survey(portfolio)

    @dg.asset(key=_KEY, group_name="overview", check_specs=[dg.AssetCheckSpec(_CHECK, asset=_KEY)])
    def projects() -> dg.MaterializeResult:
        """The state of every project, the worst first, as `mmm status` prints it. It updates itself."""
        table = status_table(map(status_of, portfolio.members()))
        return dg.MaterializeResult(
            metadata=_summary(table), check_results=[dg.AssetCheckResult(**_verdict(table))]
        )

    @dg.sensor(
        minimum_interval_seconds=SENSOR_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def project_changes(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        """Follows projects as they are added, edited and removed, ends dead runs, and updates the summary."""
        fail_dead_runs(context.instance)
        if not survey.advance():
            return dg.SkipReason(f"This round still has {len(survey.waiting)} projects to look at.")
        before, now = ([found[member] for member in sorted(found)] for found in (loaded, survey.lineages))
        if is_outdated(context, before, now) and reload_graph(context):
            return dg.SkipReason("The projects changed, so the graph is being reloaded.")
        table = status_table(survey.statuses)
        if (seen := short_hash(table.to_csv())) == context.cursor:
            return dg.SkipReason("No project's state has changed.")
        events = (
            dg.AssetMaterialization(_KEY, metadata=_summary(table)),
            dg.AssetCheckEvaluation(**_verdict(table)),
        )
        return dg.SensorResult(asset_events=list(events), cursor=seen)

    return dg.Definitions(assets=[projects], sensors=[project_changes])


def _summary(table: pd.DataFrame) -> dict[str, Any]:
    counts = {state: int((table["state"] == state).sum()) for state in STATES}
    shown = table.head(_MOST_ROWS).map(lambda cell: "" if cell is None else str(cell))
    # Apart, since the page is too narrow for a sentence beside the other columns.
    parts = {
        "projects": shown.drop(columns="detail"),
        "details": shown.loc[shown["detail"] != "", ["project", "detail"]],
    }
    return {title: table_value(rows) for title, rows in parts.items() if len(rows)} | counts


def _verdict(table: pd.DataFrame) -> dict[str, Any]:
    troubled = table.loc[table["state"].isin(TROUBLE), "project"]
    return {
        "asset_key": _KEY,
        "check_name": _CHECK,
        "passed": troubled.empty,
        "metadata": {"projects": ", ".join(troubled[:_MOST_ROWS])},
    }
