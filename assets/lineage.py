"""What the asset graph knows of a project when it is loaded."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Self

from mmm_pipeline.config import Project, load_project
from mmm_pipeline.config.operations import ScheduleSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.ledger import read_rows, standings
from mmm_pipeline.operations.triggers import last_judged_run, short_hash

from .names import Names


@dataclass(frozen=True)
class AnchorNode:
    """`live` is as typed. An anchor that is live, but superseded or outside the model, is `left_out`."""

    id: str
    live: bool
    revision: str
    summary: str
    declared: bool = False
    left_out: bool = False

    @property
    def feeds_the_model(self) -> bool:
        return self.live and not self.left_out


@dataclass(frozen=True)
class Lineage:
    """Equal values give equal graphs. An exception at load would remove every project's assets, so bad
    input gives a graph without anchors, and the step that reads it fails with the message."""

    folder: Path
    names: Names
    schedule: ScheduleSettings = field(default_factory=ScheduleSettings)
    anchors: tuple[AnchorNode, ...] = ()

    @classmethod
    def of(cls, folder: Path, names: Names) -> Self:
        try:
            project = load_project(folder)
            anchors = {node.id: node for node in (*_typed(project), *_declared(project))}
        except Exception:
            return cls(folder, names)
        return cls(folder, names, project.settings.schedule, tuple(anchors.values()))

    @property
    def live_version(self) -> str:
        return short_hash(sorted((node.id, node.revision) for node in self.anchors if node.live))


def _typed(project: Project) -> list[AnchorNode]:
    try:
        rows, modelled = read_rows(project), _modelled(project)
    except InputError:
        return []
    standing, _ = standings(rows, modelled, project.settings, {}, None)
    return [
        AnchorNode(
            row.id,
            row.status == "live",
            row.revision,
            f"{row.text('channel')}: {row.text('metric')} of {row.number('estimate') or 0:,.7g}",
            # A pending one keeps its edge, since the next week's data may be all that it waits for.
            left_out=standing[row.id].status not in ("live", "pending"),
        )
        for row in sorted(rows, key=lambda row: row.id)
    ]


def _modelled(project: Project) -> tuple[date, date]:
    """The last run's first and last day, since no data file is read here."""
    if (run := last_judged_run(project)) is None:
        return project.settings.start or date.min, date.max
    return run.record.first_week, run.record.last_week + timedelta(days=6)


def _declared(project: Project) -> list[AnchorNode]:
    return [
        AnchorNode(
            test.id,
            test.status == "live",
            short_hash(test.model_dump_json()),
            f"{test.channel}: a {test.design} test, read from {test.file}",
            declared=True,
        )
        for test in project.settings.experiments.tests
    ]
