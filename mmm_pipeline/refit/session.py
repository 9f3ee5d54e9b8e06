"""The start and the end of a refit's work: the lock, the clearing up after a crash, and the alert."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

from ..alerts import KILLED, call_webhook, deliver, watching
from ..config import Project
from ..config.portfolio import remember_link
from ..errors import DamagedFile, Notify
from ..operations import triggers
from ..operations.repair import mend_published_run, mend_records
from ..runs import Draft, StoredRun, project_lock, stored_run, stored_runs
from ..runs.failures import record_failure
from ..runs.integrity import can_be_compared_with
from ..runs.releases import decisions, published_ids
from ..tracking import Tracker
from ..tracking.claims import claim_name

if TYPE_CHECKING:
    from ..model import Fit


@dataclass(eq=False)
class Session:
    """One process's hold on a project. It says which refit this is, and carries none of its results.

    `previous` is the run that this one is compared with: as a rule, the published one.
    An `unattended` refit, which no person started, never publishes the last run's inputs again.
    `error` is a step's failure, for an executor that does not let it reach `open_session`.
    `notices` are those that arise once the run is stored. `notify` gets what cannot wait for the outcome.
    """

    project: Project
    draft: Draft
    previous: StoredRun | None
    as_of: date | None
    notify: Callable[[str | None], None]
    _stack: ExitStack
    one_process: bool = True
    rebuilds: StoredRun | None = None
    dagster_run_id: str | None = None
    unattended: bool = False
    on_step: Callable[[str], None] | None = None
    error: Exception | None = None
    notices: list[str] = field(default_factory=list)
    _earlier_fits: dict[str, "Fit"] = field(default_factory=dict)

    @cached_property
    def tracker(self) -> Tracker | None:
        """The process that logs to MLflow, which starts when it is first asked for."""
        tracked = self.project.settings.tracking.mlflow
        return self._stack.enter_context(Tracker(self.project, self.notify)) if tracked else None

    @cached_property
    def ledger_fingerprint(self) -> str:
        return triggers.ledger_fingerprint(self.project)

    def earlier_fit(self, run: StoredRun) -> "Fit | None":
        """Return its calibrated model, or None if that has been pruned or is damaged."""
        if run.id not in self._earlier_fits:
            with suppress(DamagedFile):
                self._earlier_fits[run.id] = run.fit("calibrated")
        return self._earlier_fits.get(run.id)


@contextmanager
def open_session(
    project: Project,
    as_of: date | None = None,
    notify: Notify | None = None,
    *,
    run_id: str | None = None,
    one_process: bool = True,
) -> Iterator[Session]:
    """Wait for the project, mend it, and report any failure of the block.

    Where each step has a process of its own, each opens a session, all with one `run_id`.
    """

    def tell(message: str | None) -> None:
        if message and notify:
            notify(message)

    def failed(error: Exception) -> None:
        record_failure(project, error)
        tell(call_webhook(project, "failed", session.draft.id if session else run_id, [str(error)]))

    with project_lock(project, notify), ExitStack() as stack:
        session = None
        try:
            _tidy_up(project, tell)
            draft, previous = Draft.start(project, run_id), _run_before(project, as_of)
            session = Session(project, draft, previous, as_of, tell, stack, one_process)
            stack.callback(session.draft.discard)
            stack.enter_context(watching(project, session.draft.id))
            if one_process:
                _ = session.tracker  # MLflow's imports then overlap the fits.
            yield session
        except Exception as error:
            failed(error)
            raise
        if session.error:
            failed(session.error)


def _tidy_up(project: Project, tell: Callable[[str | None], None]) -> None:
    remember_link(project.member)
    claim_name(project)
    for crashed in Draft.abandoned(project):
        crashed.discard()
        tell(call_webhook(project, "failed", crashed.id, [KILLED]))
    mend_records(project, tell)
    tell(deliver(project))
    tell(mend_published_run(project, tell))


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
