"""The refit as one Python call, with no Dagster, no MLflow and no output files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from .analysis.audit import audit_findings
from .analysis.gate import convergence_check
from .analysis.plan import plan_findings
from .analysis.priors import prior_findings
from .analysis.roas import geo_roas_table, roas_table
from .analysis.validation import validation_findings
from .config import Settings, load_project
from .inputs import Inputs, read_inputs, settings_to_fit
from .model import Fit, fit_model
from .results import Findings, checks_table


@dataclass(frozen=True, eq=False)
class Analysis:
    """Both fits and the plan. Anything further is computed when it is first asked for.

    No release gate applies here, so look at `checks` before acting on the plan.
    """

    inputs: Inputs
    settings: Settings
    naive: Fit
    calibrated: Fit
    planning: Findings

    @property
    def plan(self) -> pd.DataFrame:
        return self.planning.tables["plan"]

    @cached_property
    def roas(self) -> pd.DataFrame:
        counts = self.settings.outcome_kind == "count"
        return roas_table((self.naive, self.calibrated), self.settings.interval, counts=counts)

    @cached_property
    def geo_roas(self) -> pd.DataFrame:
        return geo_roas_table((self.naive, self.calibrated), self.settings.interval)

    @property
    def panel(self) -> pd.DataFrame:
        return self.calibrated.panel.to_frame()

    @property
    def anchors(self) -> pd.DataFrame:
        return self.inputs.ledger.table

    @property
    def notices(self) -> tuple[str, ...]:
        return self.inputs.notices

    @property
    def checks(self) -> pd.DataFrame:
        """Of the data, the anchors, the sampler and the plan."""
        fits = convergence_check(self.calibrated, self.naive)
        return checks_table([*self.inputs.checks, fits, *self.planning.checks])

    @cached_property
    def priors(self) -> Findings:
        return prior_findings(self.calibrated.panel, self.calibrated.anchors, self.settings)

    @cached_property
    def audit(self) -> Findings:
        return audit_findings(self.calibrated, self.naive, self.settings)

    @cached_property
    def validation(self) -> Findings:
        return validation_findings(self.calibrated, self.naive, self.settings)

    @cached_property
    def next_experiment(self) -> Findings:
        from .experiments import next_experiment_findings

        return next_experiment_findings(
            self.calibrated, self.settings, self.inputs.project.folder, self.anchors
        )


def analyze(folder: str | Path = ".") -> Analysis:
    """Fit the naive and the calibrated model of the project in `folder`, and make its plan.

    Raises InputError, which lists every problem, for bad settings or data.
    """
    inputs = read_inputs(load_project(folder))
    panel = inputs.reading.panel
    settings = settings_to_fit(inputs.project, panel, inputs.ledger)
    naive = fit_model(panel, settings.model, calibrated=False)
    calibrated = fit_model(panel, settings.model, inputs.ledger.live, calibrated=True)
    return Analysis(inputs, settings, naive, calibrated, plan_findings(calibrated, naive, settings))
