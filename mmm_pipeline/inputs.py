"""Reads a whole project and writes nothing."""

from dataclasses import dataclass

from .config import Project, Settings
from .ingest import Reading, read_project
from .ledger import Ledger, read_ledger
from .panel import Panel


@dataclass(frozen=True, eq=False)
class Inputs:
    project: Project
    reading: Reading
    ledger: Ledger

    @property
    def notices(self) -> tuple[str, ...]:
        return (*self.reading.notices, *self.ledger.notices)


def read_inputs(project: Project) -> Inputs:
    reading, readouts = read_project(project), []
    if project.settings.experiments.tests:
        from .experiments import read_declared_tests

        readouts = [readout.fields for readout in read_declared_tests(project)]
    return Inputs(project, reading, read_ledger(project, reading.panel, record=False, readouts=readouts))


def settings_to_fit(project: Project, panel: Panel, ledger: Ledger) -> Settings:
    """The settings with the plan's own inputs read in. Raises InputError if they do not suit the data."""
    from .analysis.plan import with_plan_inputs
    from .model import check_settings

    check_settings(panel, project.settings.model, ledger.live)
    if project.settings.experiments.not_by_geo:
        from .experiments.ranking import check_channels

        check_channels(panel, project.settings.experiments)
    return with_plan_inputs(project, panel, ledger.table)
