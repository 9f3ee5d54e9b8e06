"""The weekly schedule, and the sensor that watches the anchors."""

import json
import os
import time
from datetime import date
from pathlib import Path

import dagster as dg

from mmm_pipeline.config import Project, load_project
from mmm_pipeline.config.cluster import DAGSTER
from mmm_pipeline.deadline import within
from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import read_project
from mmm_pipeline.operations import triggers
from mmm_pipeline.runs.lock import is_locked

from . import latest
from .alerts import send_alerts
from .checks import severity
from .deploy.crashes import fail_dead_runs
from .lineage import Lineage
from .names import Names

SENSOR_SECONDS = 10
# Dagster gives a tick a minute. Data that take longer to read are left to a run, and a reload goes on alone.
READ_SECONDS = 30
_RELOAD_SECONDS = 10
_LONGEST_RELOAD_SECONDS = 900

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED")]

_reloading_until: dict[str, float] = {}


def weekly_schedule(lineage: Lineage) -> dg.ScheduleDefinition:
    folder, names, when = lineage.folder, lineage.names, lineage.schedule

    @dg.schedule(
        name=names.own("weekly_refit"),
        job_name=names.job,
        cron_schedule=when.cron,
        execution_timezone=when.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING if when.enabled else dg.DefaultScheduleStatus.STOPPED,
    )
    def weekly_refit(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Refits once a week, unless the data, the anchors and the settings are all unchanged."""
        try:
            project, reason, last_day = within(READ_SECONDS, lambda: _look_at_inputs(folder))
        except Exception:
            # A tick that fails tells no one. A run has the time, or fails in plain sight and calls the webhook.
            return dg.RunRequest()
        if reason is None:
            return dg.RunRequest()
        # Exports that have stopped look just like unchanged inputs, and no run will be there to say so.
        if notice := triggers.alert_if_late(project, last_day):
            context.log.warning(notice)
        fresh = triggers.freshness_check(last_day, project.settings)
        context.instance.report_runless_asset_event(
            dg.AssetCheckEvaluation(
                asset_key=names.key("weekly_panel"),
                check_name=fresh.check,
                passed=fresh.status == "pass",
                severity=severity(fresh),
                metadata={"detail": fresh.detail},
            )
        )
        return dg.SkipReason(f"{reason} {fresh.detail}")

    return weekly_refit


def _look_at_inputs(folder: Path) -> tuple[Project, str | None, date]:
    """Return the project, the reason to skip this week's refit if there is one, and the data's last day."""
    project = load_project(folder)
    panel = read_project(project).panel
    return project, triggers.reason_to_skip(project, panel), panel.last_day


def anchor_sensor(loaded: Lineage, neighbours: int) -> dg.SensorDefinition:
    folder, names = loaded.folder, loaded.names

    @dg.sensor(
        name=names.own("anchor_changes"),
        job_name=names.job,
        # However many projects there are, the daemon gets about one tick a second.
        minimum_interval_seconds=max(SENSOR_SECONDS, neighbours),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def anchor_changes(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Keeps the graph in step with the project, sends alerts that wait, and refits after an anchor's edit."""
        if names.prefix is None:  # A folder of projects has one sensor that does this for all.
            fail_dead_runs(context.instance)
            if is_outdated(context, [loaded], [Lineage.of(folder, names)]) and reload_graph(context):
                return dg.SkipReason("The project changed, so the graph is being reloaded.")
        try:
            project = load_project(folder)
        except InputError as error:
            return dg.SkipReason(str(error))
        send_alerts(context, project, names.job)
        if is_locked(project):
            return dg.SkipReason("A run is in progress, and may already have the newest anchors.")
        _show_latest(context, project, names)
        return _refit_once_settled(context, project)

    return anchor_changes


def _show_latest(context: dg.SensorEvaluationContext, project: Project, names: Names) -> None:
    try:
        latest.show(context.instance, project, names)
    except InputError as error:
        context.log.warning(f"The published run cannot be shown. {error}")


def is_outdated(context: dg.SensorEvaluationContext, loaded: list[Lineage], now: list[Lineage]) -> bool:
    """Ages and weights change with every run, so those alone wait until no run is under way."""
    if loaded != now:
        return True
    relabelled = any(old.summaries != new.summaries for old, new in zip(loaded, now, strict=True))
    return relabelled and not context.instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED), limit=1)


def _refit_once_settled(
    context: dg.SensorEvaluationContext, project: Project
) -> dg.RunRequest | dg.SkipReason:
    settings, anchors = project.settings.schedule, triggers.ledger_fingerprint(project)
    last = triggers.last_judged_run(project)
    # In a project that has never run, the table as first seen is not a change.
    seen = json.loads(context.cursor or "null") or {
        "anchors": anchors,
        "since": time.time(),
        "due": bool(last),
    }
    if seen["anchors"] != anchors:
        seen = {"anchors": anchors, "since": time.time(), "due": True}
    answer: dg.RunRequest | dg.SkipReason
    if not settings.on_anchor_change:
        answer = dg.SkipReason("schedule.on_anchor_change is off.")
    elif not seen["due"] or (last and last.record.ledger_fingerprint == anchors):
        answer = dg.SkipReason("The anchors have not changed.")
    elif time.time() - seen["since"] < settings.settle_seconds:
        answer = dg.SkipReason(
            f"The anchors changed. Waiting for {settings.settle_seconds} s without an edit."
        )
    else:
        seen["due"] = False
        answer = dg.RunRequest()
    context.update_cursor(json.dumps(seen))
    return answer


def reload_graph(context: dg.SensorEvaluationContext) -> bool:
    """Ask the webserver that `mmm ui` started, or that MMM_DAGSTER_URL names, to load the graph again."""
    if not os.environ.get(DAGSTER) or context.code_location_origin is None:
        return False
    location = context.code_location_origin.location_name
    # A reload replaces this process. Until then its sensors still tick, and must not queue up another.
    if time.time() < _reloading_until.get(location, 0):
        return True
    from .deploy.client import DagsterError, StillWorking, reload  # Most loads of the graph never need it.

    try:
        reload(location, _RELOAD_SECONDS)
    except StillWorking:
        _reloading_until[location] = time.time() + _LONGEST_RELOAD_SECONDS
    except DagsterError as error:
        context.log.warning(f"The graph could not be reloaded. {error}")
        return False
    return True
