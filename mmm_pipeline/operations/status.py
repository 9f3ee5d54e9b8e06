"""The state of each project, from its folder alone. No data file is read."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from ..alerts import KILLED
from ..config import Project, load_project
from ..config.portfolio import label
from ..errors import DamagedFile, InputError
from ..runs import Draft, decisions, published_run
from ..runs.failures import last_failure
from ..runs.lock import is_locked
from ..tracking.claims import name_problem
from .damage import damage_in
from .triggers import freshness_check

TROUBLE = ("failed", "bad input", "damaged", "held")
STATES = (*TROUBLE, "running", "not run", "published")


@dataclass(frozen=True)
class Status:
    """`state` is that of the last attempt. The three after it describe out/latest/, which may be older."""

    project: str
    state: str
    published_run: str | None = None
    last_week: date | None = None
    late: bool | None = None
    detail: str = ""


def status_table(statuses: Iterable[Status]) -> pd.DataFrame:
    """The worst first."""
    found = sorted(statuses, key=lambda status: STATES.index(status.state))
    return pd.DataFrame(map(vars, found), columns=[field.name for field in fields(Status)], dtype=object)


def status_of(folder: Path) -> Status:
    status = Status(label(folder), "not run")
    try:
        project = load_project(folder)
        if run := published_run(project):
            week = run.record.last_week
            late = freshness_check(week + timedelta(days=6), project.settings).status != "pass"
            status = replace(status, published_run=run.id, last_week=week, late=late)
        state, detail = _state(project)
        if state != "running" and (damage := damage_in(project)):
            state, detail = (state, f"{detail} {damage}") if state in TROUBLE else ("damaged", damage)
    except DamagedFile as error:
        state, detail = "damaged", str(error)
    except (InputError, OSError) as error:
        state, detail = "bad input" if isinstance(error, InputError) else "failed", str(error)
    text = " ".join(detail.encode(errors="backslashreplace").decode().split())
    return replace(status, state=state, detail=text)


def _state(project: Project) -> tuple[str, str]:
    if problem := name_problem(project):
        return "bad input", problem
    if is_locked(project):
        return "running", ""
    if Draft.abandoned(project):
        return "failed", KILLED
    last = next((each for each in reversed(decisions(project)) if each.action != "archived"), None)
    failure = last_failure(project)
    if failure and (last is None or failure.failed_at > last.decided_at):
        return "bad input" if failure.bad_input else "failed", failure.reason
    if last is None:
        return "not run", ""
    if last.action in ("published", "held"):
        return last.action, last.reason if last.action == "held" else ""
    return "published", f"{last.action.capitalize()} by {last.decided_by}: {last.reason}"
