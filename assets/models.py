"""The two models, and the decisions that follow from them.

Each asset imports its analysis when it runs, so that loading Dagster's definitions stays quick.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from mmm_pipeline.config import Project, Settings
from mmm_pipeline.refit import Session
from mmm_pipeline.refit.basis import MODEL, OTHER
from mmm_pipeline.refit.reading import AnchorLedger, WeeklyPanel
from mmm_pipeline.results import Findings

from .declare import asset

if TYPE_CHECKING:
    from mmm_pipeline.model import Fit


@asset("models")
def prior_predictive(
    weekly_panel: WeeklyPanel, anchor_ledger: AnchorLedger, run_settings: Settings
) -> Findings:
    """What the priors imply before any fit, and whether they exclude the data or an anchor."""
    from mmm_pipeline.analysis.priors import prior_findings

    return prior_findings(weekly_panel.panel, anchor_ledger.live, run_settings)


@asset("models", reads=(MODEL,))
def naive_model(project: Project, weekly_panel: WeeklyPanel) -> Fit:
    """The model without anchors or bias terms: what a usual MMM would say."""
    from mmm_pipeline.model import fit_model

    return fit_model(weekly_panel.panel, project.settings.model, calibrated=False)


@asset("models", reads=(MODEL,), after=("prior_predictive",))
def calibrated_model(project: Project, weekly_panel: WeeklyPanel, anchor_ledger: AnchorLedger) -> Fit:
    """The model that replays every live anchor, with bias terms so that history cannot outvote them."""
    from mmm_pipeline.model import fit_model

    return fit_model(weekly_panel.panel, project.settings.model, anchor_ledger.live, calibrated=True)


@asset("decisions", reads=(OTHER,))
def roas(project: Project, naive_model: Fit, calibrated_model: Fit) -> Findings:
    """ROAS, marginal ROAS and contribution of each channel under both models, with intervals."""
    from mmm_pipeline.refit.returns import roas_findings

    return roas_findings(naive_model, calibrated_model, project.settings)


@asset("decisions")
def budget_plan(calibrated_model: Fit, naive_model: Fit, run_settings: Settings) -> Findings:
    """Spend per channel that does best by the plan's objective, within its limits."""
    from mmm_pipeline.analysis.plan import plan_findings

    return plan_findings(calibrated_model, naive_model, run_settings)


@asset("decisions")
def scenarios(session: Session, calibrated_model: Fit, run_settings: Settings) -> Findings:
    """The what-if plans that mmm.yaml names, and the new price of those that were saved in the planner."""
    from mmm_pipeline.analysis.plan import scenario_findings
    from mmm_pipeline.saved import Store, saved_findings

    store = None if session.as_of or session.rebuilds else Store(session.project)
    saved = saved_findings(store, calibrated_model, run_settings)
    return Findings.join([scenario_findings(calibrated_model, run_settings), saved])


@asset("decisions")
def next_experiment(
    project: Project, calibrated_model: Fit, anchor_ledger: AnchorLedger, run_settings: Settings
) -> Findings:
    """Which channel to test next, with a design for the test."""
    from mmm_pipeline.experiments import next_experiment_findings

    return next_experiment_findings(calibrated_model, run_settings, project.folder, anchor_ledger.table)
