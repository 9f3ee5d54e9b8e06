"""The assets that read the user's sources and anchors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mmm_pipeline.config import Settings
from mmm_pipeline.ingest import LoadedSource
from mmm_pipeline.inputs import settings_to_fit
from mmm_pipeline.refit import Session, reading
from mmm_pipeline.refit.basis import ANCHORS, DATA, PUBLISHED, SETTINGS
from mmm_pipeline.refit.reading import AnchorLedger, RawData, WeeklyPanel

from .checks import PANEL_CHECKS, panel_verdicts
from .declare import asset

if TYPE_CHECKING:
    from mmm_pipeline.experiments import Readout


@asset("sources", reads=(DATA,), bulky=True)
def source(session: Session, key: str) -> LoadedSource | None:
    """One source of sales, spend or controls, as typed rows."""
    return reading.read_source(session, key)


@asset("readouts", reads=(DATA, ANCHORS))
def readout(session: Session, key: str) -> tuple[Readout, ...] | None:
    """A geo test that mmm.yaml declares, read from its own sales data."""
    return reading.read_test(session, key)


@asset("readouts", reads=(DATA, ANCHORS))
def design_readout(session: Session, key: str, weekly_panel: WeeklyPanel) -> tuple[Readout, ...] | None:
    """A geo test of several channels that mmm.yaml declares, read from the project's sales and spend by geo."""
    return reading.read_test(session, key, weekly_panel.panel)


@asset("data", reads=(DATA,), kinds=("duckdb",))
def raw_data(session: Session, sources: dict[str, LoadedSource | None]) -> RawData:
    """Spend and sales as the sources give them, kept in DuckDB with their origin and load time."""
    return reading.load_raw_data(session, sources)


@asset("data", reads=(DATA,), checks=PANEL_CHECKS, verdicts=panel_verdicts)
def weekly_panel(session: Session, raw_data: RawData) -> WeeklyPanel:
    """The weekly table that both models are fitted to, and whether it can support them."""
    return reading.make_panel(session, raw_data)


@asset("data", reads=(DATA, ANCHORS, PUBLISHED))
def anchor_ledger(
    session: Session, weekly_panel: WeeklyPanel, readouts: dict[str, tuple[Readout, ...] | None]
) -> AnchorLedger:
    """The anchors table: the revision of each experiment that this run uses, or why it is left out."""
    return reading.read_anchors(session, weekly_panel.panel, readouts)


@asset("data", reads=SETTINGS, stored=False)
def run_settings(session: Session, weekly_panel: WeeklyPanel, anchor_ledger: AnchorLedger) -> Settings:
    """mmm.yaml with the plan's files read in, checked against the data before anything is fitted."""
    return settings_to_fit(session.project, weekly_panel.panel, anchor_ledger)
