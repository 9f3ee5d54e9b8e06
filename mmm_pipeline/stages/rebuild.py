"""Fitting a stored run again."""

from dataclasses import replace

from ..config import Project
from ..operations.repair import Notify, mend_run
from ..results import Findings
from ..runs import StoredRun, project_lock, stored_run
from ..runs.integrity import can_be_compared_with
from .pipeline import run_all
from .refit import Outcome
from .release import INPUT_STAGES
from .session import open_refit


def rebuild(project: Project, original: StoredRun, notify: Notify) -> Outcome:
    """Fit a past run again from its stored settings, panel and anchors. No data file is read."""
    with project_lock(project, notify):
        mend_run(project, original, notify, pages=False)
    original, now = StoredRun(original.folder), project.settings
    settings = original.settings().model_copy(update={"name": now.name, "tracking": now.tracking})
    with open_refit(replace(project, settings=settings), notify=notify) as refit:
        record = original.record
        refit.rebuilds, refit.as_of = original, record.as_of
        previous = stored_run(project, record.compared_with)
        refit.previous = previous if previous and can_be_compared_with(previous) else None
        refit.panel, refit.anchors = original.panel(), original.anchors()
        refit.ledger_fingerprint, refit.notices = record.ledger_fingerprint, list(record.notices)
        refit.found = dict.fromkeys(INPUT_STAGES, Findings()) | {INPUT_STAGES[0]: original.input_findings()}
        return run_all(refit)
