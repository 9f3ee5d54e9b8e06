"""Whether there is anything new to fit, and whether the data are late."""

import hashlib
import os
from datetime import UTC, date, datetime

from .. import ledger
from ..alerts import call_webhook
from ..config import Project, Settings
from ..config.plan import ADOPTED_FILE, plan_files
from ..errors import InputError
from ..panel import Panel
from ..results import Check
from ..runs import StoredRun, decisions, stored_run

FRESHNESS = "freshness"


def short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def ledger_fingerprint(project: Project) -> str:
    """Changes with any row of the anchors table, and with a declared test or its file. Needs no panel."""
    try:
        rows: object = sorted((row.id, row.revision) for row in ledger.read_rows(project))
    except InputError as error:
        rows = error.problems
    rules = project.settings.experiments
    tests = [(test.model_dump_json(), _stamps(project, *rules.files_of(test))) for test in rules.tests]
    return short_hash(rows, tests)


def _stamps(project: Project, *patterns: str) -> list[tuple[int, int]]:
    folder, files = project.folder, []
    for named in (folder / pattern for pattern in patterns if pattern):
        files += [named] if named.exists() else sorted(folder.glob(os.path.relpath(named, folder)))
    return [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, files)]


def plan_file_stamps(project: Project) -> list[list[tuple[int, int]]]:
    adopted = [ADOPTED_FILE] if (project.folder / ADOPTED_FILE).exists() else []
    geo_sales = project.settings.experiments.geo_sales
    names = [*plan_files(project.settings.plan), *adopted, geo_sales.file if geo_sales else None]
    return [_stamps(project, name) for name in names if isinstance(name, str)]


def inputs_fingerprint(project: Project, panel: Panel, ledger_fingerprint: str) -> str:
    settings = project.settings.model_dump_json(exclude={"schedule", "tracking"})
    return short_hash(settings, panel.fingerprint, ledger_fingerprint, plan_file_stamps(project))


def last_judged_run(project: Project) -> StoredRun | None:
    """The newest run on current data that reached the gate, whether it was held or not.

    A rollback does not change it, so the schedule does not undo a rollback by fitting the same inputs again.
    """
    for decision in reversed(decisions(project)):
        run = stored_run(project, decision.run_id) if decision.action in ("published", "held") else None
        if run and not run.record.as_of and not run.record.rebuilds:
            return run
    return None


def reason_to_skip(project: Project, panel: Panel) -> str | None:
    last = last_judged_run(project)
    current = inputs_fingerprint(project, panel, ledger_fingerprint(project))
    if last is None or last.record.inputs_fingerprint != current:
        return None
    held = ", which the gate held" if last.record.failed_checks else ""
    return f"The data, the anchors and the settings are those of run {last.id}{held}."


def freshness_check(last_day: date, settings: Settings, as_of: date | None = None) -> Check:
    """Late data ask for a look, and never hold a run."""
    limit = settings.schedule.late_after_days
    if ((as_of or datetime.now(UTC).date()) - last_day).days > limit:
        detail = f"The data end on {last_day}, more than {limit} days ago. Do exports still arrive?"
        return Check(FRESHNESS, "review", detail)
    return Check(FRESHNESS, "pass", f"The data reach {last_day}.")


def alert_if_late(project: Project, last_day: date) -> str | None:
    """Raise one alert for data that have stopped on this day, and return a notice if it has to wait."""
    fresh = freshness_check(last_day, project.settings)
    return (
        None if fresh.status == "pass" else call_webhook(project, "late", None, [fresh.detail], str(last_day))
    )
