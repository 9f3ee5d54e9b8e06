"""The stages that set this run beside earlier ones. Each reads only a few, however many are stored."""

from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING

import pandas as pd

from ..errors import DamagedFile
from ..operations.damage import comparison_checks
from ..results import Findings
from ..runs import StoredRun, stored_run
from .refit import Refit

if TYPE_CHECKING:
    from ..model import Fit

SCORED_RUNS = 4


def changes(refit: Refit) -> Findings:
    """Why this run differs from the published one: restatements, new weeks, anchors, settings or noise."""
    from ..analysis.changes import Basis, Solved, changes_findings
    from ..model import fit_model

    def planned(plan: pd.DataFrame) -> pd.Series:
        return plan.set_index("channel")["planned_spend"]

    basis = Basis(refit.panel, refit.anchors, refit.settings, version("mmm-pipeline"))
    now = Solved(basis, refit.fits["calibrated"], planned(refit.tables["plan"]))
    damage = Findings(checks=() if refit.rebuilds else comparison_checks(refit.project, refit.previous))
    if (run := refit.previous) is None:
        return Findings.join([damage, changes_findings(None, now)])
    anchors, settings = run.anchors(), run.settings()
    fit = _stored_fit(refit, run) or fit_model(run.panel(), settings.model, anchors, calibrated=True)
    before = Solved(Basis(fit.panel, anchors, settings, run.record.version), fit, planned(run.table("plan")))
    return Findings.join([damage, changes_findings(before, now)])


def track_record(refit: Refit) -> Findings:
    """Published models, scored on the weeks and the experiments that came after them."""
    from ..analysis.track_record import ANCHORS, WEEKS, track_record_findings

    fits, run = {}, refit.previous
    earlier = {name: run.table(name) for name in (WEEKS, ANCHORS)} if run else {}
    for _ in range(SCORED_RUNS):
        if run is None:
            break
        if fit := _stored_fit(refit, run):
            fits[run.id] = fit
        run = stored_run(refit.project, run.record.compared_with)
    return track_record_findings(fits, earlier, refit.panel, refit.anchors, refit.settings.interval)


def _stored_fit(refit: Refit, run: StoredRun) -> "Fit | None":
    """None once its posterior has been pruned, or while it is damaged."""
    if run.id not in refit.earlier_fits:
        with suppress(DamagedFile):
            refit.earlier_fits[run.id] = run.fit("calibrated")
    return refit.earlier_fits.get(run.id)
