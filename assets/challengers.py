"""The assets of the models that mmm.yaml names under `challengers`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mmm_pipeline.config import Project
from mmm_pipeline.refit.basis import CHALLENGERS, MODEL, OTHER
from mmm_pipeline.results import Findings

from .declare import asset

if TYPE_CHECKING:
    from mmm_pipeline.model import Fit

_READS = (CHALLENGERS, MODEL, OTHER)


@asset("challengers", reads=_READS, checks=("challengers",), verdicts=lambda _, found: found.checks)
def challenger(project: Project, calibrated_model: Fit, validation: Findings, key: str) -> Findings:
    """Another model of the same data and anchors, with its scores. If it fails, the run goes on."""
    from mmm_pipeline.challengers import score_challenger

    return score_challenger(project, key, calibrated_model, validation)


@asset("evidence", reads=_READS)
def model_comparison(
    project: Project,
    challengers: dict[str, Findings],
    naive_model: Fit,
    calibrated_model: Fit,
    roas: Findings,
    validation: Findings,
    anchor_audit: Findings,
) -> Findings:
    """Any challengers beside the two models, on the same backtests and held-out anchors."""
    from mmm_pipeline.challengers import compare_models, score_challenger

    # One that is newer than the graph has no asset yet.
    scored = [
        challengers.get(name) or score_challenger(project, name, calibrated_model, validation)
        for name in project.settings.challengers
    ]
    return compare_models(scored, (naive_model, calibrated_model), roas, validation, anchor_audit)
