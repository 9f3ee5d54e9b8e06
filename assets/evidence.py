"""The assets that say how far the models can be trusted."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mmm_pipeline.config import Project, Settings
from mmm_pipeline.refit import Session
from mmm_pipeline.refit.basis import MODEL, OTHER, PUBLISHED
from mmm_pipeline.refit.reading import AnchorLedger, RawData
from mmm_pipeline.results import Findings

from .declare import asset

if TYPE_CHECKING:
    from mmm_pipeline.model import Fit


@asset("evidence")
def anchor_audit(
    calibrated_model: Fit, naive_model: Fit, anchor_ledger: AnchorLedger, run_settings: Settings
) -> Findings:
    """What each experiment did to the answer, and how the model predicts it when fitted without it."""
    from mmm_pipeline.analysis.audit import anchors_table, audit_findings

    found = audit_findings(calibrated_model, naive_model, run_settings)
    return Findings.join([found, Findings({"anchors": anchors_table(anchor_ledger.table, found)})])


@asset("evidence", reads=(PUBLISHED,))
def suspect_inputs(
    session: Session,
    raw_data: RawData,
    anchor_ledger: AnchorLedger,
    calibrated_model: Fit,
    budget_plan: Findings,
    anchor_audit: Findings,
    run_settings: Settings,
) -> Findings:
    """Figures and anchors that look like slips, and whether they decide the advice."""
    from mmm_pipeline.analysis.gate import suspect_findings
    from mmm_pipeline.refit.history import as_published

    tables, published = (
        (budget_plan.tables["plan"], anchor_audit.tables["anchor_audit"]),
        as_published(session.previous),
    )
    return suspect_findings(
        calibrated_model, *tables, anchor_ledger, raw_data.context, run_settings, published
    )


@asset("evidence", reads=(MODEL, OTHER))
def validation(project: Project, calibrated_model: Fit, naive_model: Fit) -> Findings:
    """Whether the model predicts, and how far ROAS moves with its specification."""
    from mmm_pipeline.analysis.validation import validation_findings

    return validation_findings(calibrated_model, naive_model, project.settings)


@asset("evidence", reads=(PUBLISHED,))
def changes(
    session: Session,
    calibrated_model: Fit,
    anchor_ledger: AnchorLedger,
    budget_plan: Findings,
    run_settings: Settings,
) -> Findings:
    """Why this run differs from the published one: restatements, new weeks, anchors, settings or noise."""
    from mmm_pipeline.refit.history import explain_changes

    plan = budget_plan.tables["plan"]
    return explain_changes(session, calibrated_model, anchor_ledger.live, plan, run_settings)


@asset("evidence", reads=(OTHER, PUBLISHED))
def track_record(session: Session, calibrated_model: Fit, anchor_ledger: AnchorLedger) -> Findings:
    """Published models, scored on the weeks and the experiments that came after them."""
    from mmm_pipeline.refit.history import score_earlier_models

    return score_earlier_models(session, calibrated_model.panel, anchor_ledger.live)
