"""The start and the end of a refit: the lock, the clearing up after a crash, and the alarm."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date

from ..alerts import KILLED, call_webhook, deliver, watching
from ..config import Project
from ..config.portfolio import remember_link
from ..operations.repair import mend_published_run, mend_records
from ..runs import Draft, StoredRun, project_lock, stored_run, stored_runs
from ..runs.failures import record_failure
from ..runs.integrity import can_be_compared_with
from ..runs.releases import decisions, published_ids
from ..tracking import Tracker
from .refit import Refit


@contextmanager
def open_refit(
    project: Project, as_of: date | None = None, notify: Callable[[str], None] | None = None
) -> Iterator[Refit]:
    """A refit that has the project to itself. `notify` gets what cannot wait for the outcome."""

    def tell(message: str | None) -> None:
        if message and notify:
            notify(message)

    def failed(refit: Refit | None, error: Exception) -> None:
        record_failure(project, error)
        tell(call_webhook(project, "failed", refit.draft.id if refit else None, [str(error)]))

    with project_lock(project, notify), ExitStack() as stack:
        refit = None
        try:
            remember_link(project.member)
            tracker = (
                stack.enter_context(Tracker(project, notify)) if project.settings.tracking.mlflow else None
            )
            for crashed in Draft.abandoned(project):
                crashed.discard()
                tell(call_webhook(project, "failed", crashed.id, [KILLED]))
            mend_records(project, tell)
            tell(deliver(project))
            tell(mend_published_run(project, tell))
            refit = Refit(project, Draft.start(project), _run_before(project, as_of), tracker, as_of)
            stack.callback(refit.draft.discard)
            stack.enter_context(watching(project, refit.draft.id))
            yield refit
        except Exception as error:
            failed(refit, error)
            raise
        if refit.error:
            failed(refit, refit.error)


def _run_before(project: Project, as_of: date | None) -> StoredRun | None:
    """The published run, or for a date in the past, the last sound run that knew no more than that.

    One that is damaged gives way to the one before it, and `comparison_checks` then says so.
    """
    if as_of is None:
        runs = (stored_run(project, run_id) for run_id in published_ids(project))
        return next((run for run in runs if run and can_be_compared_with(run)), None)
    sound = {decision.run_id for decision in decisions(project) if decision.action != "held"}
    earlier = [
        run
        for run in stored_runs(project)
        if run.id in sound and run.record.known_on < as_of and not run.record.rebuilds
    ]
    earlier.sort(key=lambda run: run.record.known_on)
    return next(filter(can_be_compared_with, reversed(earlier)), None)
