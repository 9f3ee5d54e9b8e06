"""The order of a refit."""

from . import history, inputs, modelling, release
from .refit import Outcome, Refit, Stage

RAW = Stage(inputs.raw_data, (), "data")
PANEL = Stage(inputs.weekly_panel, (RAW,), "data")
READOUTS = Stage(inputs.readouts, (), "readouts")
LEDGER = Stage(inputs.anchor_ledger, (PANEL, READOUTS), "data")

PRIORS = Stage(modelling.prior_predictive, (LEDGER,), "models")
NAIVE = Stage(modelling.naive_model, (PANEL,), "models")
CALIBRATED = Stage(modelling.calibrated_model, (LEDGER, PRIORS), "models")

ROAS = Stage(modelling.roas, (NAIVE, CALIBRATED), "decisions")
PLAN = Stage(modelling.budget_plan, (NAIVE, CALIBRATED), "decisions")
SCENARIOS = Stage(modelling.scenarios, (CALIBRATED,), "decisions")
NEXT_EXPERIMENT = Stage(modelling.next_experiment, (CALIBRATED,), "decisions")

AUDIT = Stage(modelling.anchor_audit, (NAIVE, CALIBRATED), "evidence")
VALIDATION = Stage(modelling.validation, (NAIVE, CALIBRATED), "evidence")
CHANGES = Stage(history.changes, (PLAN,), "evidence")
TRACK_RECORD = Stage(history.track_record, (CALIBRATED,), "evidence")
SUSPECTS = Stage(release.suspect_inputs, (AUDIT,), "evidence")

_FINDINGS = (ROAS, PLAN, SCENARIOS, NEXT_EXPERIMENT, AUDIT, SUSPECTS, VALIDATION, CHANGES, TRACK_RECORD)
CHECKS = Stage(release.checks, _FINDINGS, "release")
REPORT = Stage(release.report, (CHECKS,), "release")
FOLDER = Stage(release.run_folder, (REPORT,), "release")
MLFLOW = Stage(release.mlflow_runs, (FOLDER,), "release")
GATE = Stage(release.release_gate, (MLFLOW,), "release")
PUBLISHED = Stage(release.published, (GATE,), "release")

STAGES = (
    *(RAW, PANEL, READOUTS, LEDGER, PRIORS, NAIVE, CALIBRATED),
    *_FINDINGS,
    *(CHECKS, REPORT, FOLDER, MLFLOW, GATE, PUBLISHED),
)


def run_all(refit: Refit) -> Outcome:
    """The whole refit, without Dagster."""
    for stage in STAGES:
        refit.complete(stage)
    return refit.outcome()
