"""The stages that fit the models and ask them questions.

Each imports its analysis when it runs, so that loading Dagster's definitions stays quick.
"""

import pandas as pd

from ..results import Findings
from .refit import Refit


def prior_predictive(refit: Refit) -> Findings:
    """What the priors imply before any fit, and whether they exclude the data or an anchor."""
    from ..analysis.priors import prior_findings

    return prior_findings(refit.panel, refit.anchors, refit.settings)


def naive_model(refit: Refit) -> Findings:
    """The model without anchors or bias terms: what a usual MMM would say."""
    from ..model import fit_model

    refit.fits["naive"] = fit_model(refit.panel, refit.settings.model, calibrated=False)
    return Findings()


def calibrated_model(refit: Refit) -> Findings:
    """The model that replays every live anchor, with bias terms so that history cannot outvote them."""
    from ..model import fit_model

    refit.fits["calibrated"] = fit_model(refit.panel, refit.settings.model, refit.anchors, calibrated=True)
    return Findings()


def roas(refit: Refit) -> Findings:
    """ROAS, marginal ROAS and contribution of each channel under both models, with intervals."""
    from ..analysis.roas import geo_roas_table, roas_table

    fits, interval = (refit.fits["naive"], refit.fits["calibrated"]), refit.settings.interval
    reported = ("rhat", "min_ess", "divergences", "draws", "attempts", "converged")
    tables = {
        "roas": roas_table(fits, interval, counts=refit.settings.outcome_kind == "count"),
        "diagnostics": pd.DataFrame(
            {"model": fit.name} | {name: getattr(fit.diagnostics, name) for name in reported} for fit in fits
        ),
    }
    if not refit.panel.is_national:
        tables["geo_roas"] = geo_roas_table(fits, interval)
    return Findings(tables)


def budget_plan(refit: Refit) -> Findings:
    """Spend per channel that does best by the plan's objective, within its limits."""
    from ..analysis.plan import plan_findings

    return plan_findings(refit.fits["calibrated"], refit.fits["naive"], refit.settings)


def scenarios(refit: Refit) -> Findings:
    """The what-if plans that mmm.yaml names."""
    from ..analysis.plan import scenario_findings

    return scenario_findings(refit.fits["calibrated"], refit.settings)


def anchor_audit(refit: Refit) -> Findings:
    """What each experiment did to the answer, and how the model predicts it when fitted without it."""
    from ..analysis.audit import anchors_table, audit_findings

    found = audit_findings(refit.fits["calibrated"], refit.fits["naive"], refit.settings)
    return Findings({**found.tables, "anchors": anchors_table(refit.tables["anchors"], found)}, found.checks)


def validation(refit: Refit) -> Findings:
    """Whether the model predicts, and how far ROAS moves with its specification."""
    from ..analysis.validation import validation_findings

    return validation_findings(refit.fits["calibrated"], refit.fits["naive"], refit.settings)


def next_experiment(refit: Refit) -> Findings:
    """Which channel to test next, with a design for the test."""
    from ..experiments import next_experiment_findings

    return next_experiment_findings(
        refit.fits["calibrated"], refit.settings, refit.project.folder, refit.tables["anchors"]
    )
