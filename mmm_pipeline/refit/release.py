"""The end of a refit: judging its results, storing them, and holding or publishing the run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING

from ..alerts import call_webhook
from ..anchors import anchors_fingerprint
from ..config import Settings
from ..operations.derived import catch_up
from ..operations.manual import prune
from ..operations.triggers import inputs_fingerprint, last_judged_run
from ..results import Findings, causes_first, checks_table
from ..runs import Draft, RunRecord, StoredRun, decisions, publish, published_run, record_decision, stored_run
from ..runs.releases import Action
from ..tracking import enqueue
from .reading import AnchorLedger
from .session import Session
from .store import save_fit

if TYPE_CHECKING:
    from ..model import Fit


@dataclass(frozen=True, eq=False)
class Results:
    """Every table and check of a run. `of_inputs` is the part that a rebuild takes as it is."""

    findings: Findings
    of_inputs: Findings
    notices: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Report:
    """The files for people, by their path in the folder of the run that they name."""

    run_id: str
    files: dict[str, bytes]


@dataclass(frozen=True)
class Outcome:
    run: StoredRun
    action: Action
    late_notices: tuple[str, ...] = ()

    @property
    def held(self) -> bool:
        return self.action == "held"

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.run.record.notices, *self.late_notices)))


def judge(
    of_inputs: Sequence[Findings], of_fits: Sequence[Findings], own: Findings, notices: Sequence[str]
) -> Results:
    """Join all findings. A table of a later one replaces that of an earlier one."""
    found = Findings.join([*of_inputs, *of_fits, own])
    checks = causes_first(found.checks)
    whole = Findings({**found.tables, "checks": checks_table(checks)}, checks)
    return Results(whole, Findings.join(of_inputs), tuple(dict.fromkeys(notices)))


def make_report(draft: Draft, results: Results, settings: Settings) -> Report:
    from ..report.page import write_report
    from ..report.workbook import plan_workbook

    page, book, tables = draft.folder / "report.html", draft.folder / "plan.xlsx", results.findings.tables
    plots = write_report(page, settings, tables, results.findings.checks, results.notices, draft.id)
    book.write_bytes(plan_workbook(settings, tables, results.findings.checks))
    files = {f"plots/{name}.svg": svg.encode() for name, svg in plots.items()}
    return Report(draft.id, files | {path.name: path.read_bytes() for path in (page, book)})


def store_run(
    session: Session,
    results: Results,
    report: Report,
    fits: tuple["Fit", "Fit"],
    ledger: AnchorLedger,
    settings: Settings,
) -> StoredRun:
    """Write the run's folder, unless this report's run has one already."""
    project, panel = session.project, fits[0].panel
    if run := stored_run(project, report.run_id):
        return run
    record = RunRecord(
        run_id=report.run_id,
        created=datetime.now(UTC),
        version=version("mmm-pipeline"),
        as_of=session.as_of,
        rebuilds=session.rebuilds.id if session.rebuilds else None,
        compared_with=session.previous.id if session.previous else None,
        dagster_run_id=session.dagster_run_id,
        first_week=panel.first_day,
        last_week=panel.weeks[-1].date(),
        inputs_fingerprint=inputs_fingerprint(project, panel, ledger.fingerprint),
        ledger_fingerprint=ledger.fingerprint,
        data_fingerprint=panel.fingerprint,
        anchors_fingerprint=anchors_fingerprint(ledger.live),
        failed_checks=tuple(check.check for check in results.findings.checks if check.status == "fail"),
        notices=results.notices,
    )
    draft = Draft.start(project, report.run_id)
    try:
        for name, content in report.files.items():
            (draft.folder / name).write_bytes(content)
        for name, table in results.findings.tables.items():
            draft.write_table(name, table)
        for fit in fits:
            save_fit(fit, draft.posterior(fit.name))
        draft.write_inputs(settings, panel, ledger.live, results.of_inputs)
        enqueue(project, draft.id)
        return draft.seal(project, record)
    finally:
        draft.discard()


def hold_if_failed(session: Session, run: StoredRun) -> None:
    if not run.record.failed_checks or _decided(session, run):
        return
    project, reasons = session.project, run.reasons_to_hold()
    enqueue(project, run.id)
    record_decision(project, run, "held", " ".join(reasons))
    if not (session.as_of or session.rebuilds):
        session.notices += filter(None, [call_webhook(project, "held", run.id, reasons)])
    catch_up(project, run.table_names, session.tracker, session.notices.append)


def publish_or_archive(session: Session, run: StoredRun) -> Outcome:
    """A run is decided once: one that is held, or has been through here before, stays as it is."""
    if action := _decided(session, run):
        return Outcome(run, action)
    project, reason = session.project, _reason_to_archive(session, run)
    enqueue(project, run.id)
    if reason:
        record_decision(project, run, "archived", reason)
    else:
        publish(project, run, "It passed the release gate.")
    if keep := project.settings.tracking.keep_posteriors:
        prune(project, keep)
    catch_up(project, run.table_names, session.tracker, session.notices.append)
    return Outcome(run, "archived" if reason else "published", tuple(session.notices))


def _decided(session: Session, run: StoredRun) -> Action | None:
    return next((each.action for each in decisions(session.project) if each.run_id == run.id), None)


def _reason_to_archive(session: Session, run: StoredRun) -> str | None:
    record, incumbent = run.record, published_run(session.project)
    if record.rebuilds:
        return f"A rebuild of run {record.rebuilds}."
    if record.as_of and incumbent and record.as_of < incumbent.record.known_on:
        return f"As of {record.as_of}, which is before the published run."
    twin = last_judged_run(session.project) if session.unattended else None
    if twin and twin.record.inputs_fingerprint == record.inputs_fingerprint and not twin.record.failed_checks:
        return f"Its inputs are those of run {twin.id}, which was already published."
    return None
