"""What the asset graph knows of a project when it is loaded."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Self

import pandas as pd
import yaml

from mmm_pipeline.config import Project, load_project
from mmm_pipeline.config.operations import ScheduleSettings
from mmm_pipeline.config.portfolio import SETTINGS_FILE
from mmm_pipeline.errors import InputError
from mmm_pipeline.ledger import declared_anchors, read_rows, standings
from mmm_pipeline.operations.triggers import last_judged_run, short_hash
from mmm_pipeline.runs import StoredRun, published_run

from .names import Names


@dataclass(frozen=True)
class AnchorNode:
    """`live` is as typed. `standing` is live or pending, or else retired for whatever the model leaves out.

    `test` is the declared test that it is read from, and `designed` says that this one has a design file.
    """

    id: str
    live: bool
    revision: str
    standing: str
    result: str
    summary: str = field(compare=False)
    test: str = ""
    designed: bool = False

    @property
    def feeds_the_model(self) -> bool:
        return self.standing == "live"


@dataclass(frozen=True)
class Lineage:
    """Equal values give graphs of the same shape. `sources` has each one's key, and any asset upstream of it."""

    folder: Path
    names: Names
    schedule: ScheduleSettings = field(default_factory=ScheduleSettings)
    sources: tuple[tuple[str, str | None], ...] = ()
    anchors: tuple[AnchorNode, ...] = ()
    challengers: tuple[str, ...] = ()
    problem: str = ""

    @classmethod
    def of(cls, folder: Path, names: Names) -> Self:
        """An exception at load would remove every project's assets, so the graph shows a problem instead."""
        try:
            return cls._of(load_project(folder), folder, names)
        except Exception as error:
            problem = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        known = cls(folder, names)
        with suppress(Exception):
            known = cls._of(Project(folder, StoredRun(folder / "out" / "latest").settings()), folder, names)
        return replace(known, schedule=_typed_schedule(folder) or known.schedule, problem=problem)

    @classmethod
    def _of(cls, project: Project, folder: Path, names: Names) -> Self:
        settings, problem = project.settings, ""
        anchors: dict[str, AnchorNode] = {}
        try:
            run = published_run(project) or last_judged_run(project)
            weighed = _weighed(run)
            anchors |= {node.id: node for node in _declared(project, run, weighed)}
            anchors = {node.id: node for node in _typed(project, run, weighed)} | anchors
        except InputError as error:
            problem = str(error)
        sources = tuple((key, source.asset) for key, source in settings.sources.items())
        nodes, challengers = tuple(anchors.values()), tuple(settings.challengers)
        return cls(folder, names, settings.schedule, sources, nodes, challengers, problem)

    @property
    def live_version(self) -> str:
        return short_hash(sorted((node.id, node.revision) for node in self.anchors if node.live))

    @property
    def summaries(self) -> list[str]:
        return [node.summary for node in self.anchors]


def _typed_schedule(folder: Path) -> ScheduleSettings | None:
    """Return the schedule in an mmm.yaml that cannot be read whole. If the slip is in that section, it is off."""
    try:
        section = re.search(
            r"(?ms)^schedule:.*?(?=^[^\s#]|\Z)", (folder / SETTINGS_FILE).read_text("utf-8-sig")
        )
        return section and ScheduleSettings.model_validate(yaml.safe_load(section[0])["schedule"] or {})
    except OSError:
        return None
    except (ValueError, yaml.YAMLError):
        return ScheduleSettings(enabled=False)


def _typed(project: Project, run: StoredRun | None, weighed: dict[str, Any]) -> list[AnchorNode]:
    rows = read_rows(project)
    standing, _ = standings(rows, _modelled(project, run), project.settings, {}, None)
    nodes = []
    for row in sorted(rows, key=lambda row: row.id):
        status, used = standing[row.id].status, weighed.get(row.id)
        result = f"{row.text('channel')}: {row.text('metric')} of {row.number('estimate') or 0:,.7g}"
        same = used if used and used["revision"] == row.revision else None
        summary = _summary(row.id, row.text("channel"), status, row.last_read, same)
        nodes.append(
            AnchorNode(row.id, row.status == "live", row.revision, _standing(status), result, summary)
        )
    return nodes


def _declared(project: Project, run: StoredRun | None, weighed: dict[str, Any]) -> list[AnchorNode]:
    nodes = []
    for test in declared_anchors(project):
        running = test.status == "live" and (test.last_read or date.max) > _modelled(project, run)[1]
        status, used = "pending" if running else str(test.status), weighed.get(test.id)
        status = used["status"] if used and status == "live" and used["status"] != "retired" else status
        summary = _summary(test.id, test.channel, status, test.last_read, used)
        result = f"{test.channel}: a {test.design} test, read from {test.source}"
        shown = (_standing(status), result, summary, test.test, test.design == "factorial")
        nodes.append(AnchorNode(test.id, test.status == "live", test.revision, *shown))
    return nodes


def _standing(status: str) -> str:
    return status if status in ("live", "pending") else "retired"


def _summary(name: str, channel: str, status: str, last_read: date | None, used: Any) -> str:
    """Return the line under its node. The node itself shows only the part of an id after its last slash."""
    if status == "pending":
        state = [f"pending to {last_read}"]
    elif status != "live":
        state = [status]
    elif used is None or pd.isna(used["weight"]):
        state = ["not fitted yet"]
    else:
        age = [] if pd.isna(used["age_weeks"]) else [f"{used['age_weeks']:.0f} wk old"]
        state = [*age, f"weight {used['weight']:.0%}"]
    return " · ".join([*([name] if "/" in name else []), channel, *state])


def _weighed(run: StoredRun | None) -> dict[str, Any]:
    with suppress(InputError):  # Damage to the run is no reason to hide the anchors.
        return {row["id"]: row for row in run.table("anchors").to_dict("records")} if run else {}
    return {}


def _modelled(project: Project, run: StoredRun | None) -> tuple[date, date]:
    """Return the run's first and last day, since no data file is read here."""
    if run is None:
        return project.settings.start or date.min, date.today()
    return run.record.first_week, run.record.last_week + timedelta(days=6)
