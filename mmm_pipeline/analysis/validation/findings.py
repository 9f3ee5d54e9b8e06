"""All that a refit reports about the model itself."""

import pandas as pd

from ...config import Settings
from ...model import Fit
from ...results import Findings
from ..priors import learning_findings
from .backtests import backtest_findings
from .residuals import in_sample_findings
from .specifications import specification_findings


def validation_findings(calibrated: Fit, naive: Fit, settings: Settings) -> Findings:
    interval, fits = settings.interval, (naive, calibrated)
    parts = pd.concat([fit.decomposition().assign(model=fit.name) for fit in fits], ignore_index=True)
    found = [
        Findings({"decomposition": parts[["model", "week", "kind", "part", "value"]]}),
        learning_findings(calibrated, interval),
        in_sample_findings(fits, interval),
        backtest_findings(calibrated, interval),
    ]
    if calibrated.settings.validation.specifications:
        found.append(specification_findings(calibrated, interval))
    return Findings.join(found)
