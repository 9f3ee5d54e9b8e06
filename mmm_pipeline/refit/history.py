"""Setting a run beside earlier ones. Each function reads only a few, however many are stored."""

from collections.abc import Sequence
from importlib.metadata import version

import pandas as pd

from ..analysis import gate
from ..analysis.changes import Basis, Solved, changes_findings
from ..analysis.track_record import ANCHORS, WEEKS, track_record_findings
from ..anchors import Anchor
from ..config import Settings
from ..model import Fit, fit_model
from ..operations.damage import comparison_checks
from ..panel import Panel
from ..results import Findings
from ..runs import StoredRun, stored_run
from .session import Session

SCORED_RUNS = 4


def planned_spend(plan: pd.DataFrame) -> pd.Series:
    return plan.set_index("channel")["planned_spend"]


def explain_changes(
    session: Session, fit: Fit, anchors: tuple[Anchor, ...], plan: pd.DataFrame, settings: Settings
) -> Findings:
    now = Solved(Basis(fit.panel, anchors, settings, version("mmm-pipeline")), fit, planned_spend(plan))
    damage = Findings(checks=() if session.rebuilds else comparison_checks(session.project, session.previous))
    if (run := session.previous) is None:
        return Findings.join([damage, changes_findings(None, now)])
    anchors, settings = run.anchors(), run.settings()
    fit = session.earlier_fit(run) or fit_model(run.panel(), settings.model, anchors, calibrated=True)
    before = Solved(
        Basis(fit.panel, anchors, settings, run.record.version), fit, planned_spend(run.table("plan"))
    )
    return Findings.join([damage, changes_findings(before, now)])


def score_earlier_models(session: Session, panel: Panel, anchors: Sequence[Anchor]) -> Findings:
    fits, run = {}, session.previous
    earlier = {name: run.table(name) for name in (WEEKS, ANCHORS)} if run else {}
    for _ in range(SCORED_RUNS):
        if run is None:
            break
        if fit := session.earlier_fit(run):
            fits[run.id] = fit
        run = stored_run(session.project, run.record.compared_with)
    return track_record_findings(fits, earlier, panel, anchors, session.project.settings.interval)


def as_published(run: StoredRun | None) -> gate.Published | None:
    """Return the figures and the anchors that were accepted with this run."""
    suspects = run.table("suspects") if run and "suspects" in run.table_names else None
    return gate.Published(run.panel(), run.settings(), run.anchors(), suspects) if run else None
