"""Which run is published, and the record of who decided so and why.

The record is the truth and `out/latest` follows it, so a crash between the two is mended by the next writer.
"""

from collections.abc import Collection
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Literal

from ..config import Project
from ..errors import InputError
from ..files import remove, replacing, write_text
from .runs import Stored, StoredRun, read_stored, stored_run

type Action = Literal["published", "held", "archived", "released", "rolled back"]

PUBLISHING = ("published", "released", "rolled back")
PIPELINE = "pipeline"


class Decision(Stored):
    """One line of out/releases.jsonl. `archived` is a sound run of the past, which displaces nothing."""

    decided_at: datetime
    run_id: str
    action: Action
    decided_by: str
    reason: str


def decisions(project: Project) -> list[Decision]:
    """Oldest first."""
    path = _record_file(project)
    lines = path.read_bytes().splitlines() if path.exists() else []
    return [
        read_stored(Decision, line, f"{path}, line {n}") for n, line in enumerate(lines, 1) if line.strip()
    ]


def published_run(project: Project) -> StoredRun | None:
    """The run that `out/latest` stands for."""
    return next(iter(publication_history(project, 1)), None)


def publication_history(project: Project, count: int) -> list[StoredRun]:
    """The published run and those before it, newest first. Runs that a rollback withdrew are left out."""
    standing: list[str] = []
    for decision in decisions(project):
        if decision.action == "rolled back" and decision.run_id in standing:
            del standing[standing.index(decision.run_id) + 1 :]
        elif decision.action in PUBLISHING:
            standing.append(decision.run_id)
    still_stored = filter(None, (stored_run(project, run_id) for run_id in reversed(standing)))
    return list(islice(still_stored, count))


def judged_in(project: Project, dagster_run_ids: Collection[str]) -> list[tuple[StoredRun, Action]]:
    """The runs that these Dagster runs made, with what the pipeline decided. Newest first."""
    own = [each for each in decisions(project) if each.action not in ("released", "rolled back")]
    runs = ((stored_run(project, each.run_id), each.action) for each in reversed(own))
    return [(run, action) for run, action in runs if run and run.record.dagster_run_id in dagster_run_ids]


def record_decision(
    project: Project, run: StoredRun, action: Action, reason: str, decided_by: str = PIPELINE
) -> None:
    """Call with the project's lock held."""
    new = Decision(
        decided_at=datetime.now(UTC), run_id=run.id, action=action, decided_by=decided_by, reason=reason
    )
    write_text(
        _record_file(project), "".join(f"{each.model_dump_json()}\n" for each in (*decisions(project), new))
    )


def publish(
    project: Project,
    run: StoredRun,
    reason: str,
    action: Literal["published", "released", "rolled back"] = "published",
    decided_by: str = PIPELINE,
) -> None:
    """Make `run` the latest. Only a person can publish one that failed the gate. Call with the lock held."""
    if action == "published" and run.record.failed_checks:
        raise InputError(f"Run {run.id} failed the release gate. `mmm release` publishes it all the same.")
    if not run.posterior("calibrated").exists():
        raise InputError(
            f"The posteriors of run {run.id} were pruned. `mmm rebuild --run {run.id}` fits it again, "
            "and the new run can be released."
        )
    record_decision(project, run, action, reason, decided_by)
    link_latest(project)


def link_latest(project: Project) -> None:
    """Point `out/latest` at the published run. The link is relative, so the project folder can move."""
    run, latest = published_run(project), project.out / "latest"
    if run is None:
        return
    target = run.folder.relative_to(project.out)
    if latest.is_symlink() and latest.readlink() == target:
        return
    copied = project.out / ".latest.copied"
    remove(copied)
    with replacing(latest) as link:
        link.symlink_to(target, target_is_directory=True)
        if latest.is_dir() and not latest.is_symlink():
            # A zip file or a copy that follows links has turned the link into a second copy of a run.
            latest.rename(copied)
    remove(copied)


def _record_file(project: Project) -> Path:
    return project.out / "releases.jsonl"
