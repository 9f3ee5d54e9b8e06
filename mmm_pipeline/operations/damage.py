"""What is damaged in a project's stores. Nothing here writes."""

from collections.abc import Iterable
from pathlib import Path

from ..config import Project
from ..ingest import raw_files
from ..ledger.history import anchor_journal
from ..results import Check
from ..runs import StoredRun, decisions, stored_run
from ..runs.integrity import can_be_compared_with, damaged_files
from ..runs.releases import (
    latest_is_stale,
    missing_run_message,
    published_id,
    release_journal,
)


def damage_in(project: Project) -> str | None:
    """A quick look at what is in use: the records, the published run, the newest load and the database."""
    from ..runs.database import database_path, inspect  # Dagster's definitions load without DuckDB.

    run_id = published_id(project)
    if (run := stored_run(project, run_id)) is None and run_id:
        return missing_run_message(project, run_id)
    paths = [each.path for each in (release_journal(project), anchor_journal(project)) if each.is_damaged()]
    paths += raw_files.damaged_files(project, quick=True)
    if run:
        paths += damaged_files(run, published=True)
        paths += [release_journal(project).path] * record_is_lost(project)
        paths += [project.out / "latest"] * latest_is_stale(project)
        paths += [database_path(project)] * (
            inspect(database_path(project)).condition in ("missing", "damaged")
        )
    return f"Damaged or missing: {named(project, paths)}. Run: mmm sync" if paths else None


def record_is_lost(project: Project) -> bool:
    """Whether only the link `out/latest` still says which run is published."""
    return published_id(project) not in (None, *(each.run_id for each in decisions(project)))


def comparison_checks(project: Project, previous: StoredRun | None) -> tuple[Check, ...]:
    """Nothing, unless damage kept the gate from comparing this run with the published one.

    An earlier published run serves as well. With none, a person must look.
    """
    run_id = published_id(project)
    run = stored_run(project, run_id)
    if run_id is None or (run and (run == previous or can_be_compared_with(run))):
        return ()
    lost = named(project, damaged_files(run)) if run else f"out/runs/{run_id}/run.json"
    cause = f"The published run has damaged or missing files ({lost})"
    if previous:
        return (Check("comparison", "review", f"{cause}, so this run was compared with run {previous.id}."),)
    remedy = "Restore its folder from a backup and run again, or look this run over and release it."
    return (Check("comparison", "fail", f"{cause}, so this run could not be compared with it. {remedy}"),)


def named(project: Project, paths: Iterable[Path]) -> str:
    names = [str(path.relative_to(project.folder)) for path in dict.fromkeys(paths)]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
