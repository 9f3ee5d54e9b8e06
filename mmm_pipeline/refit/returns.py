"""The tables of ROAS that a run stores."""

import pandas as pd

from ..analysis.roas import geo_roas_table, roas_table
from ..config import Settings
from ..model import Fit
from ..results import Findings

_DIAGNOSTICS = ("rhat", "min_ess", "divergences", "draws", "attempts", "converged")


def roas_findings(naive: Fit, calibrated: Fit, settings: Settings) -> Findings:
    fits = naive, calibrated
    tables = {
        "roas": roas_table(fits, settings.interval, counts=settings.outcome_kind == "count"),
        "diagnostics": pd.DataFrame(
            {"model": fit.name} | {name: getattr(fit.diagnostics, name) for name in _DIAGNOSTICS}
            for fit in fits
        ),
    }
    if not calibrated.panel.is_national:
        tables["geo_roas"] = geo_roas_table(fits, settings.interval)
    return Findings(tables)
