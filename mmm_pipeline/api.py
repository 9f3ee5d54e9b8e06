"""The refit as one Python call. It computes the weekly run's own assets, with no Dagster, MLflow or files."""

from pathlib import Path
from typing import Any

import pandas as pd
from mmm_assets import challengers, evidence, models

from .analysis.gate import convergence_check
from .analysis.roas import geo_roas_table
from .config import load_project
from .inputs import Inputs, read_inputs, settings_to_fit
from .model import Fit
from .refit.reading import WeeklyPanel
from .results import Findings, checks_table


class Analysis:
    """Both fits and the plan. Anything further is computed when it is first asked for.

    No release gate applies here, so look at `checks` before acting on the plan.
    """

    def __init__(self, inputs: Inputs) -> None:
        panel = inputs.reading.panel
        self.inputs, self.settings = inputs, settings_to_fit(inputs.project, panel, inputs.ledger)
        self.panel, self.anchors, self.notices = panel.to_frame(), inputs.ledger.table, inputs.notices
        self._values: dict[str, Any] = {
            "weekly_panel": WeeklyPanel(panel, Findings(), ()),
            "anchor_ledger": inputs.ledger,
            "run_settings": self.settings,
            "challengers": {},
        }
        self.naive: Fit = self._asset("naive_model")
        self.calibrated: Fit = self._asset("calibrated_model")
        self.planning: Findings = self._asset("budget_plan")
        self.plan: pd.DataFrame = self.planning.tables["plan"]

    @property
    def roas(self) -> pd.DataFrame:
        return self._asset("roas").tables["roas"]

    @property
    def geo_roas(self) -> pd.DataFrame:
        return geo_roas_table((self.naive, self.calibrated), self.settings.interval)

    @property
    def roas_periods(self) -> pd.DataFrame:
        return self._asset("roas").tables["roas_periods"]

    @property
    def due_to(self) -> pd.DataFrame:
        return self._asset("roas").tables["due_to"]

    @property
    def checks(self) -> pd.DataFrame:
        """Of the data, the anchors, the sampler and the plan."""
        fits = convergence_check(self.calibrated, self.naive)
        return checks_table([*self.inputs.checks, fits, *self.planning.checks])

    @property
    def priors(self) -> Findings:
        return self._asset("prior_predictive")

    @property
    def audit(self) -> Findings:
        return self._asset("anchor_audit")

    @property
    def validation(self) -> Findings:
        return self._asset("validation")

    @property
    def next_experiment(self) -> Findings:
        return self._asset("next_experiment")

    @property
    def comparison(self) -> Findings:
        return self._asset("model_comparison")

    def _asset(self, name: str) -> Any:
        if name not in self._values:
            asset = (vars(models) | vars(evidence) | vars(challengers))[name]
            self._values[name] = asset.call(self.inputs.project, self._asset)
        return self._values[name]


def analyze(folder: str | Path = ".") -> Analysis:
    """Fit the naive and the calibrated model of the project in `folder`, and make its plan.

    Raises InputError, which lists every problem, for bad settings or data.
    """
    return Analysis(read_inputs(load_project(folder)))
