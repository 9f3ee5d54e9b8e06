"""The next experiment: whether to run one, on which channels, in which design, where and for how long."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from ..config import Project, Settings
from ..config.experiments import ExperimentSettings
from ..ledger import split_names
from ..model import Fit
from ..panel import Panel
from ..results import Findings
from .arms import MOST_GAPS, filled_in
from .declared import declared_designs
from .design import DESIGN_COLUMNS, Market, propose_designs
from .factorial.market import AssumedMarket, GeoMarket
from .factorial.proposal import CHANNEL_COLUMNS, Brief, Proposal, propose
from .geo_sales import GeoSales, known_names, project_geo_sales
from .learning import Stakes
from .options import options_table
from .power import LEAST_WEEKS, GeoSplit, assumed_precision
from .ranking import rank_channels, with_advice

_HISTORY_WEEKS = 156


def next_experiment_findings(
    calibrated: Fit, settings: Settings, folder: Path | None = None, ledger: pd.DataFrame | None = None
) -> Findings:
    """`folder` is the project's, for its sales by geo and its designs. `ledger` shows which tests are under way."""
    rules, panel = settings.experiments, calibrated.panel
    running = running_channels(panel, ledger)
    ranking = rank_channels(calibrated, settings, running)
    free = list(ranking.loc[ranking["geo_testable"] & ~ranking["running"], "channel"])
    rows, stakes, proposal = [], None, None
    if free:
        stakes, sales = Stakes.of(calibrated, settings, free), project_geo_sales(folder, rules, panel)
        market = _market(panel, rules, sales)
        rows = [
            row for channel in free[: rules.top] for row in propose_designs(stakes, channel, market, rules)
        ]
        proposal = _factorial(stakes, sales, Project(folder or Path(), settings), running)
    designs = pd.DataFrame(rows, columns=list(DESIGN_COLUMNS)).astype(DESIGN_COLUMNS)
    options = options_table(designs, proposal, stakes, _read_until(ledger))
    nothing = pd.DataFrame(columns=list(CHANNEL_COLUMNS)).astype(CHANNEL_COLUMNS)
    tables = {
        "next_experiment": with_advice(ranking, split_names(options["channel"][0], panel.channels)[0]),
        "test_designs": designs,
        "test_options": options,
        "factorial_design": proposal.table if proposal else nothing,
    }
    return Findings(tables)


def running_channels(panel: Panel, ledger: pd.DataFrame | None, start: date | None = None) -> Sequence[str]:
    """Return the channels of the pending tests, or of those that would still be read on `start`.

    A design that begins on that very day is the one that is being made again.
    """
    if ledger is None:
        return []
    pending = ledger[ledger["status"] == "pending"]
    if start:
        day = pd.Timestamp(start)
        pending = pending[(pending["read_until"] >= day) & (pending["start"] != day)]
    return [name for text in pending["channel"] for name in split_names(text, panel.channels)[0]]


def _read_until(ledger: pd.DataFrame | None) -> date | None:
    """The last day on which a test that is under way is read."""
    days = [] if ledger is None else ledger.loc[ledger["status"] == "pending"].get("read_until", [])
    return max((day.date() for day in days if pd.notna(day)), default=None)


def _factorial(
    stakes: Stakes, sales: GeoSales | None, project: Project, running: Sequence[str]
) -> Proposal | None:
    panel, rules = stakes.fit.panel, project.settings.experiments
    start = panel.last_day + timedelta(days=1)
    if sales is None:
        return propose(Brief(stakes, AssumedMarket.of(panel, rules, start), rules, start, running))
    market = GeoMarket.of(sales, panel, rules, start, declared_designs(project))
    return None if market.obstacle else propose(Brief(stakes, market, rules, start, running))


def _market(panel: Panel, rules: ExperimentSettings, sales: GeoSales | None) -> Market:
    if sales is not None:
        outcome, week = sales.with_likely_zeros()[0], sales.periods_a_week
        outcome = outcome[~np.isnan(outcome).all(axis=1)] if week == 1 else outcome
        excluded = known_names(rules.exclude_geos, sales.geos, "The geos to exclude", "geo")
        kept = (np.isnan(outcome).mean(axis=0) <= MOST_GAPS) & ~np.isin(sales.geos, excluded)
        if kept.sum() > 1 and len(outcome) >= LEAST_WEEKS * week:
            history = filled_in(outcome[:, kept])[-_HISTORY_WEEKS * week :]
            split = GeoSplit(tuple(np.array(sales.geos)[kept].tolist()), history, week, rules.treated_share)
            share = split.share * np.nansum(outcome[:, kept]) / np.nansum(outcome)
            return Market(float(share), split.treated_geos, cache(split.precision))
    treated = rules.treated_share * float(np.mean(panel.outcome[~panel.excluded][-52:].sum(axis=1)))
    return Market(rules.treated_share, (), partial(assumed_precision, treated, rules.geo_noise))
