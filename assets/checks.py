"""A run's checks, as Dagster's asset checks."""

from collections.abc import Iterator

import dagster as dg

from mmm_pipeline.ingest import READINESS_CHECKS
from mmm_pipeline.operations.triggers import FRESHNESS
from mmm_pipeline.results import Check
from mmm_pipeline.stages import Refit, Stage
from mmm_pipeline.stages.pipeline import GATE, PANEL

_OTHERS = "other_checks"
_NAMES = {
    PANEL: (*READINESS_CHECKS, FRESHNESS),
    GATE: (
        *("new_weeks", "anchor_sign", "anchor_units", "anchor_scale"),
        *("roas_jump", "baseline", "convergence", _OTHERS),
    ),
}


def check_specs(stage: Stage, key: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=key, blocking=stage is GATE) for name in _NAMES.get(stage, ())]


def check_results(stage: Stage, refit: Refit) -> Iterator[dg.AssetCheckResult]:
    names = _NAMES.get(stage, ())
    failed = [check.detail for check in refit.checks if check.status == "fail" and check.check not in names]
    found = {check.check: check for check in refit.checks}
    found[_OTHERS] = Check.of(_OTHERS, failed, "No other check failed.", "fail")
    for check in map(found.__getitem__, names):
        yield dg.AssetCheckResult(
            check_name=check.check,
            passed=check.status == "pass",
            severity=severity(check),
            metadata={"detail": check.detail},
        )


def severity(check: Check) -> dg.AssetCheckSeverity:
    """Only an error blocks. Late data are one too, but their check is not a blocking one."""
    error = check.status == "fail" or check.check == FRESHNESS
    return dg.AssetCheckSeverity.ERROR if error else dg.AssetCheckSeverity.WARN
