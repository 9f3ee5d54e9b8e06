"""From a project's sources and its anchors table to what the models are fitted to."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from .. import ingest, ledger
from ..config import Project
from ..errors import InputError
from ..ingest import LoadedSource, Reading
from ..ingest.wording import each
from ..inputs import accepted_anchors
from ..operations.triggers import alert_if_late, freshness_check
from ..panel import Panel
from ..results import Findings
from ..runs import stored_runs
from .session import Session

if TYPE_CHECKING:
    from ..experiments import Readout
    from ..screening import Context


@dataclass(frozen=True, eq=False)
class RawData:
    """The sources read together. `reading` has lost its rows, which may be millions, and are stored already.

    `findings` and `context` keep what later assets need to know of them.
    """

    reading: Reading
    findings: Findings
    context: "Context"


@dataclass(frozen=True, eq=False)
class WeeklyPanel:
    """The panel, with all that was found on the way to it."""

    panel: Panel
    findings: Findings
    notices: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class AnchorLedger(ledger.Ledger):
    """The ledger, with the readouts of declared tests and the fingerprint of the table as it was read."""

    readouts: Findings
    fingerprint: str

    @property
    def findings(self) -> Findings:
        return Findings.join([self.readouts, Findings({"anchors": self.table}, self.checks)])


def read_source(session: Session, key: str) -> LoadedSource | None:
    """Return None for a source that has left mmm.yaml since the graph was loaded."""
    project = session.project
    return _read_one(
        key, project.settings.sources, lambda key: ingest.read_source(project, key, session.as_of)
    )


def read_test(session: Session, test: str, panel: Panel | None = None) -> "tuple[Readout, ...] | None":
    """Return the test's readouts, or none while it is running. Only a design needs the `panel`."""
    tests = [each.id for each in session.project.settings.experiments.tests]
    return _read_one(test, tests, lambda test: _readouts(session, test, panel))


def load_raw_data(session: Session, sources: Mapping[str, LoadedSource | None]) -> RawData:
    from ..screening import Context

    project, as_of = session.project, session.as_of
    loaded = each(
        lambda key: sources.get(key) or ingest.read_source(project, key, as_of), project.settings.sources
    )
    reading = ingest.combine_sources(project.settings, loaded)
    # The past is not a new load: recording it would look like a restatement.
    recorded = Findings() if as_of else ingest.record_load(project, reading)
    findings = Findings.join([Findings({"sources": reading.sources}, reading.checks), recorded])
    return RawData(replace(reading, weekly={}), findings, Context.of(reading))


def make_panel(session: Session, raw: RawData) -> WeeklyPanel:
    panel, notices = raw.reading.panel, raw.reading.notices
    if session.as_of:
        panel, restored = _as_known_then(session.project, panel, session.as_of)
        notices += restored
    elif session.unattended:
        session.notify(alert_if_late(session.project, panel.last_day))
    freshness = freshness_check(panel.last_day, session.project.settings, session.as_of)
    own = Findings({"panel": panel.to_frame()}, (freshness,))
    return WeeklyPanel(panel, Findings.join([raw.findings, own]), notices)


def read_anchors(
    session: Session, panel: Panel, tests: Mapping[str, "tuple[Readout, ...] | None"]
) -> AnchorLedger:
    # Taken first, so that an edit made while the table is read leads to another refit.
    fingerprint, accepted = session.ledger_fingerprint, accepted_anchors(session.previous)
    declared = [test.id for test in session.project.settings.experiments.tests]
    read = each(lambda test: tests.get(test) or _readouts(session, test, panel), declared)
    readouts = [readout for own in read for readout in own]
    found = ledger.read_ledger(
        session.project,
        panel,
        record=session.as_of is None,
        as_of=session.as_of,
        readouts=[readout.fields for readout in readouts],
        accepted=accepted,
    )
    tested = Findings()
    if declared:
        from ..experiments import readout_findings

        tested = readout_findings(readouts, [anchor.id for anchor in accepted])
    notices = (*dict.fromkeys(notice for each in readouts for notice in each.notices), *found.notices)
    return AnchorLedger(
        found.live, found.unconfirmed, found.table, notices, found.checks, tested, fingerprint
    )


def _read_one[Value](key: str, keys: Iterable[str], read: Callable[[str], Value]) -> Value | None:
    """A run ends at its first failure, so the error also lists the problems of the keys that follow."""
    if key not in (keys := list(keys)):
        return None
    try:
        return read(key)
    except InputError as error:
        problems = error.problems
    try:
        each(read, keys[keys.index(key) + 1 :])
    except InputError as error:
        problems += error.problems
    raise InputError(*dict.fromkeys(problems))


def _readouts(session: Session, test: str, panel: Panel | None) -> "tuple[Readout, ...]":
    from ..experiments import read_declared_tests

    return read_declared_tests(session.project, session.as_of, panel=panel, only=test)


def _as_known_then(project: Project, panel: Panel, as_of: date) -> tuple[Panel, tuple[str, ...]]:
    """Return the panel with the figures that the last run before `as_of` had, and a notice if any differ."""
    made_by_then = [
        run
        for run in stored_runs(project)
        if run.record.created.date() <= as_of < datetime.now(UTC).date()
        and not (run.record.as_of or run.record.rebuilds or run.record.failed_checks)
    ]
    if not made_by_then:
        return panel, ()
    # The weeks before a rolling window are other weeks in each run.
    earlier, panels = panel.earlier_exposure, (made_by_then[-1].panel(), panel)
    then, now = (replace(each, earlier_exposure=None).to_dataset() for each in panels)
    if not now.drop_dims("week").equals(then.drop_dims("week")) or set(now) != set(then):
        return panel, ()
    weekly = then.drop_vars([name for name in then if "week" not in then[name].dims]).reindex_like(now)
    restored = {name: weekly[name].fillna(now[name]).where(now[name].notnull()) for name in weekly}
    known = replace(Panel.from_dataset(now.assign(restored)), earlier_exposure=earlier)
    notice = f"Figures restated after {as_of} are taken as run {made_by_then[-1].id} had them."
    return known, (notice,) if known.fingerprint != panel.fingerprint else ()
