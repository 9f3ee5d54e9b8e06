"""One refit in progress."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING

import pandas as pd

from ..anchors import Anchor
from ..config import Project, Settings
from ..ingest import Reading
from ..panel import Panel
from ..results import Check, Findings, causes_first
from ..runs import Draft, StoredRun
from ..runs.releases import Action
from ..tracking import Logged, Tracker

if TYPE_CHECKING:
    from ..experiments import Readout
    from ..model import Fit


@dataclass(frozen=True, eq=False)
class Stage:
    """A step, and the steps that must come before it. The docstring of `work` describes it to users."""

    work: Callable[["Refit"], Findings]
    needs: tuple["Stage", ...]
    group: str

    @property
    def name(self) -> str:
        return self.work.__name__


@dataclass(frozen=True)
class Outcome:
    run: StoredRun
    action: Action
    notices: tuple[str, ...]

    @property
    def held(self) -> bool:
        return self.action == "held"


@dataclass(eq=False)
class Refit:
    """What the stages hand to one another. Each field without a value here is set by the stage that makes it.

    `previous` is the run that this one is compared with: as a rule, the published one.
    `earlier_attempts` are the Dagster runs that died at this same refit.
    """

    project: Project
    draft: Draft
    previous: StoredRun | None
    tracker: Tracker | None
    as_of: date | None = None
    rebuilds: StoredRun | None = None
    dagster_run_id: str | None = None
    earlier_attempts: tuple[str, ...] = ()
    on_stage: Callable[[str], None] | None = None

    found: dict[str, Findings] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    fits: dict[str, "Fit"] = field(default_factory=dict)
    earlier_fits: dict[str, "Fit"] = field(default_factory=dict)
    plots: dict[str, str] = field(default_factory=dict)
    error: Exception | None = None
    logged: Logged | None = None
    action: Action | None = None

    settings: Settings = field(init=False)
    panel: Panel = field(init=False)
    reading: Reading = field(init=False)
    readouts: tuple["Readout", ...] = field(init=False)
    anchors: tuple[Anchor, ...] = field(init=False)
    unconfirmed: tuple[Anchor, ...] = field(init=False)
    ledger_fingerprint: str = field(init=False)
    run: StoredRun = field(init=False)

    def __post_init__(self) -> None:
        self.settings = self.project.settings  # The ledger's stage completes the plan's section.

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table so far. A later stage may replace an earlier one's."""
        return {name: table for findings in self.found.values() for name, table in findings.tables.items()}

    @property
    def checks(self) -> tuple[Check, ...]:
        return causes_first(check for findings in self.found.values() for check in findings.checks)

    def complete(self, stage: Stage) -> Findings:
        """Do the stage once, after whatever it needs. So a part of the graph never mixes two runs' inputs."""
        if stage.name not in self.found:
            for needed in stage.needs:
                self.complete(needed)
            if self.on_stage:
                self.on_stage(stage.name)
            try:
                self.found[stage.name] = stage.work(self)
            except Exception as error:
                self.error = self.error or error
                raise
        return self.found[stage.name]

    def outcome(self) -> Outcome:
        assert self.action, "the refit has not reached the gate"
        return Outcome(self.run, self.action, tuple(dict.fromkeys(self.notices)))
