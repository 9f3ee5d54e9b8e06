"""Reads a whole project and writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from .anchors import Anchor
from .config import Project, Settings
from .ingest import Reading, read_project
from .ledger import Ledger, read_ledger
from .panel import Panel
from .results import Check, causes_first
from .runs import StoredRun


@dataclass(frozen=True, eq=False)
class Inputs:
    project: Project
    reading: Reading
    ledger: Ledger

    @property
    def notices(self) -> tuple[str, ...]:
        return (*self.reading.notices, *self.ledger.notices)

    @property
    def checks(self) -> tuple[Check, ...]:
        """All that can be said without a fit. A run goes on to weigh the figures that look like slips."""
        from .screening import Context, listed, screen

        panel = self.reading.panel
        context = Context.of(self.reading).with_tests(self.ledger.table, panel)
        suspects = screen(panel, self.project.settings, context)
        weighed = ["A run is held if that decides its advice, until someone confirms it."] * bool(suspects)
        outliers = Check.of("outliers", [*listed(suspects), *weighed], "No figure looks like a slip.")
        return causes_first([*self.reading.checks, outliers, *self.ledger.checks])


def accepted_anchors(published: StoredRun | None) -> tuple[Anchor, ...]:
    """The published run's anchors, if the gate's checks on their scale or a person let them pass."""
    if published and ("suspects" in published.table_names or published.record.failed_checks):
        return published.anchors()
    return ()


def read_inputs(project: Project, accepted: Sequence[Anchor] = ()) -> Inputs:
    reading, readouts = read_project(project), []
    if project.settings.experiments.tests:
        from .experiments import read_declared_tests

        readouts = [readout.fields for readout in read_declared_tests(project, panel=reading.panel)]
    return Inputs(
        project,
        reading,
        read_ledger(project, reading.panel, record=False, readouts=readouts, accepted=accepted),
    )


def settings_to_fit(project: Project, panel: Panel, ledger: Ledger) -> Settings:
    """The settings with the plan's own inputs read in. Raises InputError if they do not suit the data."""
    from .analysis.plan import with_plan_inputs
    from .model import check_settings

    check_settings(panel, project.settings.model, ledger.live)
    if project.settings.experiments.not_by_geo:
        from .experiments.ranking import check_channels

        check_channels(panel, project.settings.experiments)
    return with_plan_inputs(project, panel, ledger.table)
