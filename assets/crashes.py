"""Ends the runs whose process has died. Dagster would show them as started for ever."""

import os
import socket

import dagster as dg
import psutil

_TAG = "mmm/process"
_UNFINISHED = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def process_tag() -> dict[str, str]:
    return {_TAG: _identity(os.getpid())}


def fail_dead_runs(instance: dg.DagsterInstance) -> None:
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
        host, _, process = run.tags.get(_TAG, "").partition(":")
        if host == socket.gethostname() and not _is_alive(int(process.partition(":")[0]), run.tags[_TAG]):
            instance.report_run_failed(
                run, "The run's process died. Nothing of an unfinished run is published."
            )


def _identity(pid: int) -> str:
    """With the start time since boot, because the system reuses process ids."""
    started = psutil.Process(pid).create_time() - psutil.boot_time()
    return f"{socket.gethostname()}:{pid}:{started:.2f}"


def _is_alive(pid: int, identity: str) -> bool:
    try:
        return _identity(pid) == identity and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
