"""The alerts that no run is there to send: those that wait, and those of runs that Dagster itself failed."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import dagster as dg

from mmm_pipeline.alerts import call_webhook, deliver
from mmm_pipeline.config import Project
from mmm_pipeline.deadline import within
from mmm_pipeline.errors import InputError
from mmm_pipeline.runs import decisions

from .deploy.crashes import MAX_RETRIES
from .names import REFIT_TAG

# Its value is the run's id, since a retry inherits the tags.
_REPORTED = "mmm/reported"
_RECENT = timedelta(hours=6)
# Dagster gives a tick a minute. Sending that takes longer goes on without it.
_SECONDS_A_TICK = 20


def send_alerts(context: dg.SensorEvaluationContext, project: Project, job: str) -> None:
    instance = context.instance
    recent = dg.RunsFilter(
        job_name=job, statuses=[dg.DagsterRunStatus.FAILURE], updated_after=datetime.now(UTC) - _RECENT
    )
    # A run that may not be retried was started by hand, or refused its input, and has said so itself.
    failed = [
        run
        for run in (record.dagster_run for record in instance.get_run_records(recent, limit=10))
        if run.tags.get(_REPORTED) != run.run_id and run.tags.get(MAX_RETRIES) != "0"
    ]
    try:
        with suppress(TimeoutError):
            notice = within(_SECONDS_A_TICK, lambda: _send(project, failed))
            for run in failed:
                instance.add_run_tags(run.run_id, {_REPORTED: run.run_id})
            if notice:
                context.log.warning(notice)
    except (InputError, OSError) as error:
        context.log.warning(f"Alerts could not be sent. {error}")


def _send(project: Project, failed: list[dg.DagsterRun]) -> str | None:
    notice = deliver(project, locked=False)
    judged = {decision.run_id for decision in decisions(project)} if failed else set()
    for run in failed:
        if (refit := run.tags.get(REFIT_TAG)) not in judged:
            reason = f"Dagster's run {run.run_id} {'did not reach its end' if refit else 'could not start'}."
            notice = call_webhook(project, "failed", refit, [reason], key=refit or run.run_id)
    return notice
