"""The next experiment: which channel, which design, where and for how long."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from ..analysis.plan.surface import planning_draws
from ..config import Settings
from ..config.experiments import ExperimentSettings
from ..ledger import split_names
from ..model import Fit
from ..panel import Floats, Panel
from ..results import Findings
from .arms import MOST_GAPS, filled_in
from .design import DESIGN_COLUMNS, Market, propose_designs
from .geo_sales import read_geo_sales
from .learning import Choices
from .power import LEAST_WEEKS, GeoSplit, assumed_precision
from .ranking import rank_channels

_DRAWS = 1000
_HISTORY_WEEKS = 156


def next_experiment_findings(
    calibrated: Fit, settings: Settings, folder: Path | None = None, ledger: pd.DataFrame | None = None
) -> Findings:
    """`folder` is the project's, for `experiments.geo_sales`. `ledger` shows which tests are under way."""
    rules = settings.experiments
    ranking = rank_channels(calibrated, settings, _running(calibrated.panel, ledger))
    top = list(ranking.loc[ranking["geo_testable"] & ~ranking["running"], "channel"][: rules.top])
    rows = []
    if top:
        fit = planning_draws(calibrated.thin(_DRAWS))
        market, choices = _market(fit.panel, rules, folder), Choices.of(fit, settings.plan, top)
        rows = [row for channel in top for row in propose_designs(fit, channel, market, choices, rules)]
    designs = pd.DataFrame(rows, columns=list(DESIGN_COLUMNS)).astype(DESIGN_COLUMNS)
    return Findings({"next_experiment": ranking, "test_designs": designs})


def _running(panel: Panel, ledger: pd.DataFrame | None) -> list[str]:
    pending = () if ledger is None else ledger.loc[ledger["status"] == "pending", "channel"]
    return [name for text in pending for name in split_names(text, panel.channels)[0]]


def _market(panel: Panel, rules: ExperimentSettings, folder: Path | None) -> Market:
    geos, sales, week = _geo_history(panel, rules, folder)
    if len(geos) > 1 and len(sales) >= LEAST_WEEKS * week:
        split = GeoSplit(geos, sales[-_HISTORY_WEEKS * week :], week, rules.treated_share)
        return Market(split.share, split.treated_geos, cache(split.precision))
    treated = rules.treated_share * float(np.mean(panel.outcome[~panel.excluded][-52:].sum(axis=1)))
    return Market(rules.treated_share, (), partial(assumed_precision, treated, rules.geo_noise))


def _geo_history(
    panel: Panel, rules: ExperimentSettings, folder: Path | None
) -> tuple[tuple[str, ...], Floats, int]:
    """The geos, their (period, geo) sales, and the periods in a week."""
    if rules.geo_sales is None or folder is None:
        return panel.geos, panel.outcome[~panel.excluded], 1
    sales = read_geo_sales(folder, rules.geo_sales)
    outcome = sales.with_likely_zeros()[0]
    kept = np.isnan(outcome).mean(axis=0) <= MOST_GAPS
    return tuple(np.array(sales.geos)[kept].tolist()), filled_in(outcome[:, kept]), sales.periods_a_week
