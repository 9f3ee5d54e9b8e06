"""The assets that judge a run, store it, and hold or publish it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mmm_pipeline.config import Settings
from mmm_pipeline.refit import Outcome, Session, release
from mmm_pipeline.refit.basis import ANCHORS, CHALLENGERS, PUBLISHED, SETTINGS
from mmm_pipeline.refit.reading import AnchorLedger, WeeklyPanel
from mmm_pipeline.refit.release import Report, Results
from mmm_pipeline.results import Findings
from mmm_pipeline.runs import StoredRun
from mmm_pipeline.tracking import Logged

from .checks import GATE_CHECKS, gate_verdicts
from .declare import asset

if TYPE_CHECKING:
    from mmm_pipeline.model import Fit

GROUP = "release"
# A run is stored and published only if nothing that it was made from has changed.
_ALL = (*SETTINGS, CHALLENGERS, ANCHORS, PUBLISHED)


@asset(GROUP, reads=_ALL)
def checks(
    session: Session,
    weekly_panel: WeeklyPanel,
    anchor_ledger: AnchorLedger,
    suspect_inputs: Findings,
    prior_predictive: Findings,
    naive_model: Fit,
    calibrated_model: Fit,
    roas: Findings,
    budget_plan: Findings,
    scenarios: Findings,
    next_experiment: Findings,
    anchor_audit: Findings,
    validation: Findings,
    model_comparison: Findings,
    changes: Findings,
    track_record: Findings,
) -> Results:
    """Every check of the run. Any that fails holds it; `review` only asks for a look."""
    from mmm_pipeline.analysis import gate

    convergence = gate.convergence_check(calibrated_model, naive_model)
    baseline = gate.baseline_check(calibrated_model.baseline_draws(), session.project.settings.gate)
    decisions = roas, budget_plan, scenarios, next_experiment
    return release.judge(
        [weekly_panel.findings, anchor_ledger.findings, suspect_inputs],
        [prior_predictive, *decisions, anchor_audit, validation, model_comparison, changes, track_record],
        Findings(checks=(convergence, baseline)),
        [*weekly_panel.notices, *anchor_ledger.notices],
    )


@asset(GROUP, reads=_ALL)
def report(session: Session, checks: Results, run_settings: Settings) -> Report:
    """The one-page report, and the plan and ROAS as a workbook."""
    return release.make_report(session.draft, checks, run_settings)


@asset(GROUP, reads=_ALL, kinds=("duckdb",))
def run_folder(
    session: Session,
    checks: Results,
    report: Report,
    naive_model: Fit,
    calibrated_model: Fit,
    anchor_ledger: AnchorLedger,
    run_settings: Settings,
) -> StoredRun:
    """The run's own folder under out/runs/, and its tables in out/mmm.duckdb. A held run has them too."""
    fits = calibrated_model, naive_model
    return release.store_run(session, checks, report, fits, anchor_ledger, run_settings)


@asset(GROUP, after=("run_folder",), kinds=("mlflow",), stored=False)
def mlflow_runs(session: Session) -> Logged | None:
    """One MLflow run for each model. If the store is down, they are logged later."""
    return session.tracker.sync() if session.tracker else None


@asset(GROUP, reads=_ALL, after=("mlflow_runs",), checks=GATE_CHECKS, verdicts=gate_verdicts)
def release_gate(session: Session, run_folder: StoredRun) -> StoredRun:
    """Holds a run that failed a check: out/latest/ and the champion model then stay as they were."""
    release.hold_if_failed(session, run_folder)
    return run_folder


@asset(GROUP, reads=_ALL, stored=False)
def published(session: Session, release_gate: StoredRun) -> Outcome:
    """out/latest/, and the model that MLflow's `champion` alias names."""
    return release.publish_or_archive(session, release_gate)
