"""Bringing what follows from the record of releases in step with it. Nothing here can undo a decision."""

from collections.abc import Iterable

from pydantic import ValidationError

from ..config import Project
from ..errors import Notify
from ..files import write_bytes, write_text
from ..ingest import raw_views
from ..runs import StoredRun, decisions, published_run
from ..runs.checksums import write_checksums
from ..runs.integrity import is_whole
from ..runs.releases import published_id
from ..tracking import Logged, Tracker

_LINKS = "mlflow-links.json"


def catch_up(
    project: Project,
    tables: Iterable[str],
    tracker: Tracker | None,
    notify: Notify,
    *,
    afresh: bool = False,
) -> bool:
    """Update the released report, DuckDB's views over `tables`, and MLflow. Return whether all is well."""
    from ..runs.views import update_views  # Dagster's definitions load without DuckDB.

    notices = []
    if (run := published_run(project)) and run.record.failed_checks:
        _mark_released(project, run)
    if tables:
        notices.append(update_views(project, tables, raw_views(project), afresh=afresh))
    if tracker:
        logged = tracker.sync()
        notices.append(logged.notice)
        if not logged.error and published_id(project) in logged.runs:
            write_text(project.state / _LINKS, logged.model_dump_json())
    for notice in filter(None, notices):
        notify(notice)
    return not any(notices)


def logged_as_published(project: Project) -> Logged | None:
    """Return where MLflow has the published run, or None if it does not have it yet."""
    try:
        logged = Logged.model_validate_json((project.state / _LINKS).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    return logged if published_id(project) in logged.runs else None


def _mark_released(project: Project, run: StoredRun) -> None:
    """Its report was written while it was held. One that is damaged is left for `mmm sync`."""
    from ..report.page import as_released

    path, run = run.folder / "report.html", StoredRun(run.folder)
    releases = [each for each in decisions(project) if each.run_id == run.id and each.action == "released"]
    if not releases or not is_whole(run, path):
        return
    page, last = path.read_text("utf-8"), releases[-1]
    if (marked := as_released(page, last.decided_by, last.decided_at.date(), last.reason)) != page:
        write_bytes(path, marked.encode())
        if run.checksums:
            write_checksums(run.folder, [path])
