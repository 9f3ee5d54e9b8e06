"""The weekly schedule, and the sensor that watches the anchors."""

import json
import os
import time
from pathlib import Path
from typing import Any

import dagster as dg
import requests

from mmm_pipeline.config import Project, load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import read_project
from mmm_pipeline.stages import triggers
from mmm_pipeline.stages.pipeline import PANEL

from .checks import severity
from .crashes import fail_dead_runs
from .lineage import Lineage, asset_key

JOB = "refit"
SENSOR_SECONDS = 10

# A run whose process died is tried again. One that was held, or refused its input, would end the same way.
_RETRY_A_CRASH = {
    "dagster/max_retries": "1",
    "dagster/retry_strategy": "ALL_STEPS",
    "dagster/retry_on_asset_or_op_failure": "false",
}
_RELOAD = (
    "mutation($name: String!) { reloadRepositoryLocation(repositoryLocationName: $name) { __typename } }"
)


def weekly_schedule(folder: Path, lineage: Lineage) -> dg.ScheduleDefinition:
    when = lineage.schedule

    @dg.schedule(
        job_name=JOB,
        cron_schedule=when.cron,
        execution_timezone=when.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING if when.enabled else dg.DefaultScheduleStatus.STOPPED,
    )
    def weekly_refit(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Refits once a week, unless the data, the anchors and the settings are all unchanged."""
        try:
            project = load_project(folder)
            panel = read_project(project).panel
        except InputError:
            return dg.RunRequest(tags=_RETRY_A_CRASH)  # The run fails in plain sight, and calls the webhook.
        reason = triggers.reason_to_skip(project, panel)
        if reason is None:
            return dg.RunRequest(tags=_RETRY_A_CRASH)
        # Exports that have stopped look just like unchanged inputs, and no run will be there to say so.
        fresh = triggers.freshness_check(panel, project.settings)
        context.instance.report_runless_asset_event(
            dg.AssetCheckEvaluation(
                asset_key=asset_key(PANEL.name),
                check_name=fresh.check,
                passed=fresh.status == "pass",
                severity=severity(fresh),
                metadata={"detail": fresh.detail},
            )
        )
        return dg.SkipReason(f"{reason} {fresh.detail}")

    return weekly_refit


def anchor_sensor(folder: Path, loaded: Lineage) -> dg.SensorDefinition:
    @dg.sensor(
        job_name=JOB, minimum_interval_seconds=SENSOR_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def anchor_changes(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Keeps the graph in step with the anchors table, and refits once an edit has settled."""
        fail_dead_runs(context.instance)
        if Lineage.of(folder) != loaded and _reload(context):
            return dg.SkipReason("The anchors or the schedule changed, so the graph is being reloaded.")
        try:
            project = load_project(folder)
        except InputError as error:
            return dg.SkipReason(str(error))
        return _refit_once_settled(context, project)

    return anchor_changes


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
        answer = dg.RunRequest(tags=_RETRY_A_CRASH)
    context.update_cursor(json.dumps(seen))
    return answer


def _reload(context: dg.SensorEvaluationContext) -> bool:
    """Ask the webserver that `mmm ui` started, or that MMM_DAGSTER_URL names, to load the graph again."""
    url, origin = os.environ.get("MMM_DAGSTER_URL"), context.code_location_origin
    if not url or origin is None:
        return False
    with requests.Session() as session:
        session.trust_env = False  # A proxy cannot reach our loopback.
        try:
            query: dict[str, Any] = {"query": _RELOAD, "variables": {"name": origin.location_name}}
            session.post(f"{url}/graphql", json=query, timeout=(3, 40)).raise_for_status()
        except requests.RequestException as error:
            context.log.warning(f"The graph could not be reloaded: {error}")
            return False
    return True
