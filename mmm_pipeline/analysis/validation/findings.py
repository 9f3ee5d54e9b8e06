"""All that a refit reports about the model itself."""

import numpy as np
import pandas as pd

from ...config import Settings
from ...model import Fit
from ...results import Findings
from ..contributions import decomposition_table
from ..priors import learning_findings
from ..roas import summarise
from .backtests import backtest_findings
from .dynamics import dynamics_findings
from .residuals import in_sample_findings
from .specifications import specification_findings


def validation_findings(calibrated: Fit, naive: Fit, settings: Settings) -> Findings:
    interval, fits = settings.interval, (naive, calibrated)
    parts = pd.concat([decomposition_table(fit).assign(model=fit.name) for fit in fits], ignore_index=True)
    found = [
        Findings({"decomposition": parts[["model", "week", "kind", "part", "value"]]}),
        Findings({"control_effects": _control_effects(calibrated, interval)}),
        dynamics_findings(calibrated, interval),
        learning_findings(calibrated, interval),
        in_sample_findings(fits, interval),
        backtest_findings(calibrated, interval, settings.plan.known_controls),
    ]
    if calibrated.settings.validation.specifications:
        found.append(specification_findings(calibrated, interval))
    return Findings.join(found)


def _control_effects(fit: Fit, interval: float) -> pd.DataFrame:
    effects = fit.control_effects()
    effect, elasticity = np.transpose([*effects.values()], (1, 2, 0)) if effects else np.empty((2, 1, 0))
    columns = summarise("effect", effect, interval) | summarise("elasticity", elasticity, interval)
    return pd.DataFrame({"control": pd.Series([*effects], dtype=str)} | columns)
