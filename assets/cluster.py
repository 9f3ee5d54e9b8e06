"""Dagster's Celery launcher, and the worker that takes its runs. Only these need the `cluster` extra.

A whole run goes to one worker, which hands results on from memory. A cluster's dagster.yaml names this module.

dagster-celery's launcher has no setting to wait for a broker, and its worker no hook for the start of a run. So
the launcher is extended and the worker is built from parts that are not public, of one minor version.
"""

import os
import socket
from pathlib import Path
from typing import Any

import dagster as dg
from celery import Task
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_execute_job_task

from mmm_pipeline.config.cluster import BROKER, broker_url
from mmm_pipeline.config.secrets import redact
from mmm_pipeline.errors import InputError

from .deploy.crashes import mark_alive, process_tag

QUEUE = "dagster"
_BROKER_SECONDS = 600
_IMPATIENT = {"socket_connect_timeout": 10, "socket_timeout": 10}
_CELERY = {
    "accept_content": ["json"],
    "task_serializer": "json",
    # Dagster's storage is the record of a run, so Celery keeps none.
    "task_ignore_result": True,
    # A run that a busy worker had reserved would wait for it while others are idle, or die with it.
    "worker_disable_prefetch": True,
    "worker_prefetch_multiplier": 1,
    "broker_transport_options": {"visibility_timeout": 120},
    # Each run gets a fresh fork: today's mmm.yaml and anchors, and no memory left from the run before.
    "worker_max_tasks_per_child": 1,
    "worker_proc_alive_timeout": 60,
    "worker_redirect_stdouts": False,
}


def _celery_arguments() -> dict[str, Any]:
    return {"broker": broker_url(), "config_source": _CELERY}


def check_broker() -> None:
    """Celery would try a wrong password or certificate again for hours."""
    try:
        with make_app(_celery_arguments()).connection(transport_options=_IMPATIENT) as connection:
            connection.ensure_connection(max_retries=0)
    except Exception as error:
        raise InputError(
            f"Redis cannot be used: {redact(str(error)).rstrip('.')}. Check that it runs, and {BROKER}."
        ) from None


class Launcher(CeleryRunLauncher):
    def app_args(self) -> dict[str, Any]:
        return _celery_arguments()

    def launch_run(self, context: Any) -> None:
        """Waits for a broker that is restarting, or else the whole queue would fail within seconds."""
        with self.celery.connection_for_write() as connection:
            connection.ensure_connection(interval_max=5, timeout=_BROKER_SECONDS)
        super().launch_run(context)

    @property
    def supports_check_run_worker_health(self) -> bool:
        """Celery shows a dead worker's task as started for ever. `crashes` finds those runs."""
        return False

    def get_run_worker_debug_info(
        self, run: dg.DagsterRun, include_container_logs: bool | None = True
    ) -> str:
        return "Is a worker running? `mmm worker` starts one."

    def terminate(self, run_id: str) -> bool:
        """Says so first, or else the run would count as a crash and be tried again."""
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished:
            return False
        self._instance.report_run_canceling(run)
        return bool(super().terminate(run_id))


class _WatchedRun(Task):
    def before_start(self, task_id: str, args: Any, kwargs: Any) -> None:
        run_id = kwargs["execute_job_args_packed"]["pipeline_run_id"]
        mark_alive(os.environ["DAGSTER_HOME"], run_id)
        with dg.DagsterInstance.get() as instance:
            instance.add_run_tags(run_id, process_tag() | {"mmm/worker": self.request.hostname})


def work(folder: Path, dagster_home: Path, slots: int) -> None:
    """Take runs until stopped. SIGTERM or Ctrl-C lets those under way finish."""
    os.environ.update(MMM_PROJECT=str(folder), DAGSTER_HOME=str(dagster_home))
    app = make_app(_celery_arguments())
    create_execute_job_task(app, base=_WatchedRun)  # type: ignore[arg-type]
    name = f"mmm{os.getpid()}@{socket.gethostname()}"
    options = [f"--concurrency={slots}", f"--hostname={name}", f"--queues={QUEUE}", "--loglevel=INFO"]
    app.worker_main(["--quiet", "worker", *options, "--without-gossip", "--without-mingle"])
