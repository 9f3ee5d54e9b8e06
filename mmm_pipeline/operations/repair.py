"""Mending a project's stores. What is replaced is kept in .mmm/damaged/. Call with the project's lock held."""

from contextlib import suppress

from .. import ingest
from ..config import Project
from ..errors import InputError, Notify
from ..files import set_aside
from ..ingest import raw_files
from ..ingest.store import restore
from ..ledger import history
from ..runs import StoredRun, published_run, record_decision
from ..runs.integrity import PAGES, damaged_files
from ..runs.releases import link_latest, missing_run_message, published_id, release_journal
from ..runs.stored import run_folders
from .damage import named, record_is_lost
from .remake import remake


def mend_records(project: Project, notify: Notify) -> None:
    """The record of releases, the anchors' history, and the link `out/latest`."""
    with history.locked(project):
        for journal in (release_journal(project), history.anchor_journal(project)):
            damaged = journal.is_damaged()
            journal.append((), project.state)
            if damaged:
                notify(
                    f"{journal.path} was damaged or missing. It was written again, with the "
                    f"{len(journal.entries())} entries that could be read from it or from its copy."
                )
    if record_is_lost(project) and (run := published_run(project)):
        record_decision(project, run, "published", "The record was lost, and out/latest/ named this run.")
        notify(
            f"{release_journal(project).path} had lost entries, and now ends with the run in "
            "out/latest/. To have the lost decisions, restore it from a backup."
        )
    link_latest(project)


def mend_run(project: Project, run: StoredRun, notify: Notify, *, pages: bool = True) -> str | None:
    """Make its damaged files again, and return a message about those that cannot be.

    Without `pages`, the files for people are left alone: one may have been edited to serve as an input.
    """
    damaged = damaged_files(run, published=run.id == published_id(project))
    damaged = [path for path in damaged if pages or path.suffix not in PAGES]
    made = remake(project, run, damaged)
    if made:
        notify(
            f"Made again, since damaged or missing: {named(project, made)}. Old files go to .mmm/damaged/."
        )
    if not (lost := [path for path in damaged if path not in made]):
        return None
    for path in lost:
        if path.suffix == ".parquet" or path.name == "run.json":
            set_aside(path, project.state)  # It would break DuckDB's view over all runs.
    way_out = "publish another run, and then " if run.id == published_id(project) else ""
    return (
        f"Damaged or missing, and cannot be made again: {named(project, lost)}. Restore from a backup, or "
        f"{way_out}move the run's folder out of out/runs/."
    )


def mend_published_run(project: Project, notify: Notify) -> str | None:
    """What the next run will read of it."""
    run_id = published_id(project)
    found = [run for run in run_folders(project) if run.id == run_id]
    return mend_run(project, found[0], notify, pages=False) if found else None


def mend_everything(project: Project, notify: Notify) -> list[str]:
    """Check every stored file, and return a message for each loss."""
    mend_records(project, notify)
    problems = [mend_run(project, run, notify) for run in run_folders(project)]
    if (run_id := published_id(project)) and not published_run(project):
        problems.append(missing_run_message(project, run_id))
    return [*filter(None, problems), *_mend_raw_files(project, notify)]


def _mend_raw_files(project: Project, notify: Notify) -> list[str]:
    if not (damaged := raw_files.damaged_files(project)):
        return []
    with raw_files.raw_lock(project):
        with suppress(InputError):
            restore(project, ingest.read_project(project))
        if made := [path for path in damaged if raw_files.condition(path) == "whole"]:
            notify(f"Made again from the data files, since damaged or missing: {named(project, made)}.")
        return [raw_files.give_up(project, path) for path in raw_files.damaged_files(project)]
