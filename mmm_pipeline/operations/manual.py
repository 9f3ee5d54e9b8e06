"""What an operator does to stored runs: release, roll back, prune, and catch up MLflow and DuckDB."""

import getpass
from contextlib import nullcontext
from typing import Literal

from ..alerts import deliver
from ..config import Project
from ..errors import DamagedFile, InputError, Notify
from ..runs import (
    MODELS,
    StoredRun,
    decisions,
    find_run,
    project_lock,
    publish,
    published_run,
    stored_run,
    stored_runs,
)
from ..runs.releases import PUBLISHING, published_id, published_ids
from ..tracking import Tracker, enqueue
from ..tracking.claims import claim_name
from .derived import catch_up
from .repair import mend_everything, mend_records, mend_run
from .triggers import last_judged_run


def release(project: Project, name: str | None, reason: str, notify: Notify) -> StoredRun:
    """Publish a run in spite of the gate: by default the newest, if it was held."""
    with project_lock(project, notify):
        run = find_run(project, name) if name else last_judged_run(project)
        if run is None or not (name or run.record.failed_checks):
            raise InputError("The newest run was not held. Name one with --run; `mmm runs` lists them.")
        return _publish_by_hand(project, run, "released", reason, notify)


def roll_back(project: Project, name: str | None, reason: str, notify: Notify) -> StoredRun:
    """Publish again a run that was published before: by default the one that the present one replaced."""
    with project_lock(project, notify):
        if name:
            run = find_run(project, name)
            if not any(d.run_id == run.id and d.action in PUBLISHING for d in decisions(project)):
                raise InputError(
                    f"Run {run.id} was never published. `mmm release --run {run.id}` publishes it."
                )
        elif earlier := next(
            filter(None, (stored_run(project, each) for each in published_ids(project)[1:])), None
        ):
            run = earlier
        else:
            raise InputError("No earlier published run is stored, so there is nothing to roll back to.")
        return _publish_by_hand(project, run, "rolled back", reason, notify)


def prune_posteriors(project: Project, keep: int, notify: Notify) -> list[str]:
    with project_lock(project, notify):
        claim_name(project)  # Refused now, and not once the change is made.
        mend_records(project, notify)
        pruned = prune(project, keep)
        _catch_up(project, notify)
    return pruned


def prune(project: Project, keep: int) -> list[str]:
    """Remove the posteriors of all but the newest `keep` runs and the published one, and return their ids.

    Tables, inputs and the anchors' history stay. MLflow's copies go at its next sync.
    """
    whole = [run for run in stored_runs(project) if any(run.posterior(model).exists() for model in MODELS)]
    latest = published_id(project)
    pruned = [run for run in whole[:-keep] if run.id != latest]
    for run in pruned:
        enqueue(project, run.id)
        for model in MODELS:
            run.posterior(model).unlink(missing_ok=True)
    return [run.id for run in pruned]


def sync(project: Project, notify: Notify) -> bool:
    """Mend what is damaged, and bring DuckDB and MLflow in step with the stored runs. False if all is not well."""
    with project_lock(project, notify):
        losses = mend_everything(project, notify)
        for loss in losses:
            notify(loss)
        return _catch_up(project, notify, afresh=True) and not losses


def _publish_by_hand(
    project: Project, run: StoredRun, action: Literal["released", "rolled back"], reason: str, notify: Notify
) -> StoredRun:
    if not reason.strip():
        raise InputError("--reason is empty. Say why, for whoever reads the record later.")
    if run == published_run(project):
        raise InputError(f"Run {run.id} is the published one already.")
    claim_name(project)  # Refused now, and not once the change is made.
    mend_records(project, notify)
    if loss := mend_run(project, run, notify):
        raise DamagedFile(loss)
    enqueue(project, run.id)
    publish(project, run, reason, action, getpass.getuser())
    _catch_up(project, notify)
    return run


def _catch_up(project: Project, notify: Notify, *, afresh: bool = False) -> bool:
    if waiting := deliver(project):
        notify(waiting)
    tables = {name for run in stored_runs(project) for name in run.table_names} if decisions(project) else ()
    with Tracker(project, notify) if project.settings.tracking.mlflow else nullcontext() as tracker:
        return catch_up(project, tables, tracker, notify, afresh=afresh) and not waiting
