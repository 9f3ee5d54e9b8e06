"""A run's checks, as Dagster's asset checks."""

from collections.abc import Iterator
from datetime import timedelta

import dagster as dg

from mmm_pipeline.ingest import READINESS_CHECKS
from mmm_pipeline.operations.triggers import FRESHNESS, freshness_check
from mmm_pipeline.refit import Session
from mmm_pipeline.refit.reading import WeeklyPanel
from mmm_pipeline.results import Check
from mmm_pipeline.runs import StoredRun, published_run

_OTHERS = "other_checks"
PANEL_CHECKS = (*READINESS_CHECKS, FRESHNESS)
GATE_CHECKS = (
    *("new_weeks", "anchor_sign", "anchor_units", "anchor_scale"),
    *("roas_jump", "baseline", "convergence", _OTHERS),
)


def panel_verdicts(session: Session, weekly: WeeklyPanel) -> Iterator[Check]:
    """Freshness is about today, even in a run of the past."""
    yield from (check for check in weekly.findings.checks if check.check in READINESS_CHECKS)
    last_day = weekly.panel.last_day
    if session.as_of and (run := published_run(session.project)):
        last_day = max(last_day, run.record.last_week + timedelta(days=6))
    yield freshness_check(last_day, session.project.settings)


def gate_verdicts(_session: Session, run: StoredRun) -> Iterator[Check]:
    checks = run.checks()
    yield from (check for check in checks if check.check in GATE_CHECKS)
    failed = [check.detail for check in checks if check.status == "fail" and check.check not in GATE_CHECKS]
    yield Check.of(_OTHERS, failed, "No other check failed.", "fail")


def check_result(check: Check) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check.check,
        passed=check.status == "pass",
        severity=severity(check),
        description=check.detail,
        metadata={"detail": check.detail},
    )


def severity(check: Check) -> dg.AssetCheckSeverity:
    """Only an error blocks. Late data are one too, but their check is not a blocking one."""
    error = check.status == "fail" or check.check == FRESHNESS
    return dg.AssetCheckSeverity.ERROR if error else dg.AssetCheckSeverity.WARN
