"""Keeps the figures that Dagster shows equal to those in out/latest/.

An asset is materialized before the gate has spoken, and a person can release or roll back at any time. So after
each decision, the assets that people act on get one more materialization, which describes the published run.
"""

import base64
import json
from collections.abc import Callable
from pathlib import Path

import dagster as dg

from mmm_pipeline.config import Project
from mmm_pipeline.operations.derived import logged_as_published
from mmm_pipeline.operations.triggers import short_hash
from mmm_pipeline.runs import MODELS, Decision, StoredRun, decisions, published_run, stored_run
from mmm_pipeline.runs.releases import PUBLISHING
from mmm_pipeline.runs.standing import standings
from mmm_pipeline.tracking import Addresses
from mmm_pipeline.tracking.names import safe_name
from mmm_pipeline.tracking.roas_view import runs_page

from .anchors import described
from .metadata import Metadata, plain_rows, short_tables
from .names import DECISION_TAG, Names

# Its value changes with the published run, with the decision to publish it, and with the links to MLflow.
_SHOWS = "mmm/shows"
_ENDED_EARLY = (dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED)


def show(
    instance: dg.DagsterInstance, project: Project, names: Names, but: str | None = None
) -> dg.AssetMaterialization | None:
    """Log what is out of date. The event for the asset `but`, whose step is running, is returned instead."""
    run, record = published_run(project), decisions(project)
    ours = [each for each in record if run and each.run_id == run.id and each.action in PUBLISHING]
    if run is None or not ours:
        return None
    links = _mlflow_links(project, run)
    tags = {_SHOWS: short_hash(ours[-1], links, project.folder)}
    figures = _figures(project, run, ours[-1], links)
    # Not public, but the public method takes one key, and the sensor asks for all of them at every tick.
    shown = instance.get_latest_materialization_events([names.key(name) for name in figures])
    due = [name for name in figures if _is_due(instance, shown.get(names.key(name)), tags, record[-1])]
    wanted = {names.key(name): figures[name]() for name in due if name != but}
    if "roas" in due:
        wanted |= {names.key("anchor", row["id"]): described(row) for row in plain_rows(run.table("anchors"))}
        shown = instance.get_latest_materialization_events(list(wanted))
        if ours[-1].action != "published":
            _tag_runs(instance, project)
    for key, metadata in wanted.items():
        # With the last event's data versions, so that nothing turns stale or fresh by this.
        last = (event := shown.get(key)) and event.asset_materialization
        versions = dict(last.tags or {}) if last else {}
        about = {"run in out/latest": run.id}
        instance.report_runless_asset_event(
            dg.AssetMaterialization(key, metadata=about | metadata, tags=versions | tags)
        )
    if but not in figures:
        return None
    own = {"run in out/latest": run.id} | figures[but]()
    return dg.AssetMaterialization(names.key(but), metadata=own, tags=tags)


def _tag_runs(instance: dg.DagsterInstance, project: Project) -> None:
    """A decision by hand changes the standing of runs that have long ended."""
    for run_id, standing in standings(project).items():
        stored = stored_run(project, run_id)
        run = instance.get_run_by_id(stored.record.dagster_run_id or "") if stored else None
        if run and run.tags.get(DECISION_TAG) != standing.status:
            instance.add_run_tags(run.run_id, {DECISION_TAG: standing.status})


def _is_due(
    instance: dg.DagsterInstance, event: dg.EventLogEntry | None, tags: dict[str, str], last: Decision
) -> bool:
    if event is None or event.asset_materialization is None:
        return True
    if shows := (event.asset_materialization.tags or {}).get(_SHOWS):
        return shows != tags[_SHOWS]
    # What was materialized since the last decision is a run under way, or a result that someone asked to see.
    made_by = instance.get_run_by_id(event.run_id)
    return event.timestamp < last.decided_at.timestamp() or bool(made_by and made_by.status in _ENDED_EARLY)


def _figures(
    project: Project, run: StoredRun, decision: Decision, links: dict[str, str]
) -> dict[str, Callable[[], Metadata]]:
    """Functions, since most calls find nothing to log, and should read no table."""

    def linked(*names: str) -> Metadata:
        return {name: dg.MetadataValue.url(links[name]) for name in names if name in links}

    def tables(*names: str) -> Metadata:
        return short_tables({name: run.table(name) for name in names if name in run.table_names})

    latest = project.out / "latest"
    by = f" by {decision.decided_by}: {decision.reason}" if decision.action != "published" else ""
    return {
        "roas": lambda: _roas(run) | tables("roas", "geo_roas", "diagnostics"),
        "budget_plan": lambda: tables("plan", "plan_summary"),
        "scenarios": lambda: tables(*(name for name in run.table_names if name.startswith("scenario"))),
        "report": lambda: linked("open the report") | _report(run, latest),
        "mlflow_runs": lambda: (
            linked("ROAS of every run", "naive", "calibrated", "side by side")
            or {"not logged": "MLflow is off, or is behind."}
        ),
        "published": lambda: (
            {"decision": decision.action + by, "latest": dg.MetadataValue.path(latest)}
            | linked("open the report", "champion")
        ),
    }


def _roas(run: StoredRun) -> Metadata:
    """As numbers of their own, which Dagster plots from run to run."""
    table = run.table("roas").query("model == 'calibrated'").dropna(subset="roas")
    return {f"ROAS of {row.channel}": float(f"{row.roas:.3g}") for row in table.itertuples()}


def _report(run: StoredRun, latest: Path) -> Metadata:
    plots = {
        path.stem: f"![{path.stem}](data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()})"
        for path in sorted(run.folder.glob("plots/*.svg"))
    }
    file = {"file": dg.MetadataValue.path(latest / "report.html")}
    return file | {name: dg.MetadataValue.md(text) for name, text in plots.items()}


def _mlflow_links(project: Project, run: StoredRun) -> dict[str, str]:
    if not project.settings.tracking.mlflow or (logged := logged_as_published(project)) is None:
        return {}
    runs, experiment = logged.runs[run.id], logged.experiment_id
    pages = {model: f"experiments/{experiment}/runs/{runs[model]}" for model in MODELS}
    every = json.dumps(list(runs.values()), separators=(",", ":"))
    pages["side by side"] = f'compare-runs?runs={every}&experiments=["{experiment}"]'
    pages["ROAS of every run"] = runs_page(project)
    pages["open the report"] = f"{pages['calibrated']}/artifacts/report.html"
    if logged.champion_version:
        pages["champion"] = f"models/{safe_name(project.settings.name)}/versions/{logged.champion_version}"
    addresses = Addresses.load(project.home)
    return {name: addresses.mlflow_page(page) for name, page in pages.items()}
