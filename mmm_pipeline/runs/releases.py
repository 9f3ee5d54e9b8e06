"""Which run is published, and the record of who decided so and why.

The record is the truth and `out/latest` follows it, so a crash between the two is mended by the next writer.
"""

from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from ..config import Project
from ..errors import InputError
from ..files import remove, replacing
from ..journal import Journal
from .stored import Stored, StoredRun, read_stored, runs_folder, stored_run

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
    return release_journal(project).entries()


def release_journal(project: Project) -> Journal[Decision]:
    parse = partial(read_stored, Decision, remedy="Restore the file from a backup, or delete that line.")
    return Journal(project.out / "releases.jsonl", project.state / "releases.copy.jsonl", parse)


def published_ids(project: Project) -> list[str]:
    """The published run and those before it, newest first. Runs that a rollback withdrew are left out."""
    record = decisions(project)
    standing: list[str] = []
    for decision in record:
        if decision.action == "rolled back" and decision.run_id in standing:
            del standing[standing.index(decision.run_id) + 1 :]
        elif decision.action in PUBLISHING:
            standing.append(decision.run_id)
    # The link moves only after the record, so it names an unknown run only if the record has lost lines.
    linked = latest.readlink().name if (latest := project.out / "latest").is_symlink() else None
    if (
        linked
        and all(each.run_id != linked for each in record)
        and (not standing or stored_run(project, linked))
    ):
        standing.append(linked)
    return standing[::-1]


def published_id(project: Project) -> str | None:
    return next(iter(published_ids(project)), None)


def published_run(project: Project) -> StoredRun | None:
    """The run that `out/latest` stands for. If its folder is gone, no earlier run takes its place unasked."""
    return stored_run(project, published_id(project))


def missing_run_message(project: Project, run_id: str) -> str:
    return (
        f"The published run cannot be read: {runs_folder(project) / run_id / 'run.json'} is missing or damaged. "
        "Restore the run's folder from a backup, or publish another run with `mmm run` or `mmm rollback`."
    )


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
    release_journal(project).append([new.model_dump_json().encode()], project.state)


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


def latest_is_stale(project: Project) -> bool:
    """Whether `out/latest` fails to point at the published run."""
    run, latest = published_run(project), project.out / "latest"
    return bool(
        run and not (latest.is_symlink() and latest.readlink() == run.folder.relative_to(project.out))
    )


def link_latest(project: Project) -> None:
    """Point `out/latest` at the published run. The link is relative, so the project folder can move."""
    run, latest = published_run(project), project.out / "latest"
    if run is None or not latest_is_stale(project):
        return
    copied = project.out / ".latest.copied"
    remove(copied)
    with replacing(latest) as link:
        link.symlink_to(run.folder.relative_to(project.out), target_is_directory=True)
        if latest.is_dir() and not latest.is_symlink():
            # A zip file or a copy that follows links has turned the link into a second copy of a run.
            latest.rename(copied)
    remove(copied)
