"""The tables of ROAS that a run stores."""

import pandas as pd

from ..analysis.look_back import calendar_periods, due_to_table, roas_periods_table
from ..analysis.roas import geo_roas_table, roas_table
from ..config import Settings
from ..model import Fit
from ..results import Findings

_DIAGNOSTICS = ("rhat", "min_ess", "divergences", "draws", "attempts", "converged")


def roas_findings(naive: Fit, calibrated: Fit, settings: Settings) -> Findings:
    fits, periods = (naive, calibrated), calendar_periods(calibrated.panel)
    interval, counts = settings.interval, settings.outcome_kind == "count"
    tables = {
        "roas": roas_table(fits, interval, counts=counts),
        "roas_periods": roas_periods_table(fits, periods, interval, counts=counts),
        "due_to": due_to_table(calibrated, periods, interval),
        "diagnostics": pd.DataFrame(
            {"model": fit.name} | {name: getattr(fit.diagnostics, name) for name in _DIAGNOSTICS}
            for fit in fits
        ),
    }
    if not calibrated.panel.is_national:
        tables["geo_roas"] = geo_roas_table(fits, interval)
    return Findings(tables)
