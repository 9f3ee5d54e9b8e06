"""What the asset graph knows of a project when it is loaded."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mmm_pipeline.config import Project, load_project
from mmm_pipeline.config.operations import ScheduleSettings
from mmm_pipeline.errors import InputError
from mmm_pipeline.ledger import read_rows
from mmm_pipeline.stages.triggers import short_hash

from .names import Names


@dataclass(frozen=True)
class AnchorNode:
    id: str
    live: bool
    revision: str
    summary: str
    declared: bool = False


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
        rows = read_rows(project)
    except InputError:
        return []
    return [
        AnchorNode(
            row.id,
            row.status == "live",
            row.revision,
            f"{row.text('channel')}: {row.text('metric')} of {row.number('estimate') or 0:,.7g}",
        )
        for row in sorted(rows, key=lambda row: row.id)
    ]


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
