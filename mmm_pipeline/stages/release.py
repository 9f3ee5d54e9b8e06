"""The last stages: judging a run, storing it, logging it and publishing it."""

from datetime import UTC, datetime
from importlib.metadata import version

from ..alerts import call_webhook
from ..anchors import anchors_fingerprint
from ..operations.manual import prune
from ..operations.triggers import inputs_fingerprint
from ..results import Findings, causes_first, checks_table
from ..runs import RunRecord, StoredRun, publish, published_run, record_decision
from ..runs.releases import judged_in
from ..tracking import enqueue
from .refit import Refit

INPUT_STAGES = ("raw_data", "weekly_panel", "readouts", "anchor_ledger", "suspect_inputs")


def suspect_inputs(refit: Refit) -> Findings:
    """Figures and anchors that look like slips, and whether they decide the advice."""
    from ..analysis import gate
    from ..screening import Context

    published, run = None, refit.previous
    if run:
        suspects = run.table("suspects") if "suspects" in run.table_names else None
        published = gate.Published(
            run.panel(), run.settings(), suspects, "new_weeks" in run.record.failed_checks
        )
    context = Context.of(refit.reading, refit.tables["anchors"])
    weeks = gate.weeks_findings(refit.fits["calibrated"], refit.settings, context, published)
    anchors = gate.anchor_scale_check(
        refit.tables["anchor_audit"], refit.unconfirmed, run.anchors() if run else ()
    )
    return Findings(weeks.tables, (*weeks.checks, anchors))


def checks(refit: Refit) -> Findings:
    """Every check of the run. Any that fails holds it; `review` only asks for a look."""
    from ..analysis import gate

    calibrated, settings = refit.fits["calibrated"], refit.settings.gate
    own = (
        gate.convergence_check(calibrated, refit.fits["naive"]),
        gate.baseline_check(calibrated.baseline_draws(), settings),
    )
    return Findings({"checks": checks_table(causes_first([*own, *refit.checks]))}, own)


def report(refit: Refit) -> Findings:
    """The one-page report, and the plan and ROAS as a workbook."""
    from ..export import WORKBOOK_TABLES, write_workbook
    from ..report.page import write_report

    folder, tables = refit.draft.folder, refit.tables
    refit.plots = write_report(
        folder / "report.html", refit.settings, tables, refit.checks, refit.notices, refit.draft.id
    )
    write_workbook({name: tables[name] for name in WORKBOOK_TABLES if name in tables}, folder / "plan.xlsx")
    for name, svg in refit.plots.items():
        (folder / "plots" / f"{name}.svg").write_text(svg, encoding="utf-8")
    return Findings()


def run_folder(refit: Refit) -> Findings:
    """The run's own folder under out/runs/, and its tables in out/mmm.duckdb. A held run has them too."""
    draft = refit.draft
    for name, table in refit.tables.items():
        draft.write_table(name, table)
    for name, fit in refit.fits.items():
        fit.save(draft.posterior(name))
    draft.write_inputs(
        refit.settings, refit.panel, refit.anchors, [refit.found[name] for name in INPUT_STAGES]
    )
    enqueue(refit.project, draft.id)
    refit.run = draft.seal(refit.project, _record(refit))
    return Findings()


def mlflow_runs(refit: Refit) -> Findings:
    """One MLflow run for each model. If the store is down, they are logged later."""
    if refit.tracker:
        refit.logged = refit.tracker.sync()
    return Findings()


def release_gate(refit: Refit) -> Findings:
    """Holds a run that failed a check: out/latest/ and the champion model then stay as they were."""
    if reasons := [check.detail for check in refit.checks if check.status == "fail"]:
        refit.action = "held"
        enqueue(refit.project, refit.run.id)
        record_decision(refit.project, refit.run, "held", " ".join(reasons))
        if not (refit.as_of or refit.rebuilds) and (
            notice := call_webhook(refit.project, "held", refit.run.id, reasons)
        ):
            refit.notices.append(notice)
        _spread_the_news(refit)
    return Findings()


def published(refit: Refit) -> Findings:
    """out/latest/, and the model that MLflow's `champion` alias names."""
    if refit.action == "held":
        return Findings()
    project, run = refit.project, refit.run
    incumbent = published_run(project)
    enqueue(project, run.id)
    if refit.rebuilds:
        refit.action = "archived"
        record_decision(project, run, "archived", f"A rebuild of run {refit.rebuilds.id}.")
    elif twin := _published_before_a_crash(refit):
        refit.action = "archived"
        record_decision(project, run, "archived", f"A retry of run {twin.id}, which was already published.")
    elif refit.as_of and incumbent and refit.as_of < incumbent.record.known_on:
        refit.action = "archived"
        record_decision(project, run, "archived", f"As of {refit.as_of}, which is before the published run.")
    else:
        refit.action = "published"
        publish(project, run, "It passed the release gate.")
    if keep := refit.settings.tracking.keep_posteriors:
        prune(project, keep)
    _spread_the_news(refit)
    return Findings()


def _published_before_a_crash(refit: Refit) -> StoredRun | None:
    """An earlier attempt at the same inputs, if it died only after it had been published."""
    for run, action in judged_in(refit.project, refit.earlier_attempts) if refit.earlier_attempts else ():
        if action == "published" and run.record.inputs_fingerprint == refit.run.record.inputs_fingerprint:
            return run
    return None


def _spread_the_news(refit: Refit) -> None:
    """Bring DuckDB's views and MLflow in step with the decision. Neither can undo it."""
    from ..ingest import raw_views
    from ..runs.views import update_views

    if notice := update_views(refit.project, refit.run.table_names, raw_views(refit.project)):
        refit.notices.append(notice)
    if refit.tracker:
        refit.logged = refit.tracker.sync()
        refit.notices += filter(None, [refit.logged.notice])


def _record(refit: Refit) -> RunRecord:
    return RunRecord(
        run_id=refit.draft.id,
        created=datetime.now(UTC),
        version=version("mmm-pipeline"),
        as_of=refit.as_of,
        rebuilds=refit.rebuilds.id if refit.rebuilds else None,
        compared_with=refit.previous.id if refit.previous else None,
        dagster_run_id=refit.dagster_run_id,
        first_week=refit.panel.first_day,
        last_week=refit.panel.weeks[-1].date(),
        inputs_fingerprint=inputs_fingerprint(refit.project, refit.panel, refit.ledger_fingerprint),
        ledger_fingerprint=refit.ledger_fingerprint,
        data_fingerprint=refit.fits["calibrated"].panel.fingerprint,
        anchors_fingerprint=anchors_fingerprint(refit.anchors),
        failed_checks=tuple(check.check for check in refit.checks if check.status == "fail"),
        notices=tuple(dict.fromkeys(refit.notices)),
    )
