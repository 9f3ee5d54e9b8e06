"""The audit of a run's anchors."""

import numpy as np
import pandas as pd

from ...config import Settings
from ...model import Fit
from ...panel import Floats
from ...results import Findings
from ..plan import make_plan
from .conflicts import conflict_check, disagreeing_pairs, leave_one_out
from .evidence import FULL_READ, coverage_check, evidence_table, share_read, short_read_check
from .sensitivity import ERROR_SCALES, sensitivity_tables
from .shifts import balloon_table, level_slope_tables
from .variants import MUTED, variants

AUDIT_CHECKS = ("anchor_conflict", "anchor_read_length", "anchor_coverage")


def audit_findings(calibrated: Fit, naive: Fit, settings: Settings) -> Findings:
    count = len(calibrated.anchors)
    predicted = _predicted(calibrated, calibrated)
    all_alike = [np.full(count, scale) for scale in (MUTED, *ERROR_SCALES)]
    found = variants(calibrated, predicted, [*all_alike, *np.where(np.eye(count), MUTED, 1.0)])
    unanchored, *scaled = (variant.fit for variant in found[: len(all_alike)])

    audit = leave_one_out(calibrated, predicted, found[len(all_alike) :], settings.interval)
    audit["predicted_naive"] = np.median(_predicted(naive.thin(400), calibrated), axis=0)
    audit["share_read"] = np.array([share_read(calibrated, anchor) for anchor in calibrated.anchors], float)
    audit["short_read"] = audit["share_read"] < FULL_READ
    pairs = disagreeing_pairs(calibrated, unanchored)
    evidence = evidence_table(calibrated, settings.experiments.stale_after_weeks)
    plan = make_plan(calibrated, settings.plan)
    tables = {
        "anchor_audit": audit,
        "anchor_conflicts": pairs,
        **sensitivity_tables(dict(zip(ERROR_SCALES, scaled, strict=True)), plan, settings),
        **level_slope_tables(calibrated, naive, plan, settings),
        "balloon": balloon_table(calibrated, unanchored, naive),
        "evidence": evidence,
    }
    checks = (conflict_check(audit, pairs), short_read_check(audit), coverage_check(calibrated, evidence))
    return Findings(tables, checks)


def anchors_table(ledger: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """The ledger's rows, with what the audit found for the live ones."""
    audit = findings.tables["anchor_audit"].rename(columns={"se": "se_used"})
    columns = ["id", "se_used", "predicted", "predicted_without", "weight", "conflict"]
    table = ledger.merge(audit[columns], on="id", how="left")
    return table.assign(se=table["se"].fillna(table["se_used"]), conflict=table["conflict"].eq(True))


def _predicted(fit: Fit, anchored: Fit) -> Floats:
    return fit.predict_anchors(anchored.anchors) if anchored.anchors else np.empty((fit.draws, 0))
