"""Ends the runs whose process has died. Dagster would show them as started for ever.

A run's process locks a file in Dagster's folder and never lets go, so a free lock means that it is gone. That
holds across the hosts that share the folder, and unlike a heartbeat it cannot take a busy process for a dead one.
Dagster has no public way to find its folder or to end a run from outside, so this reads `root_directory` and calls
the methods that its own monitor does.
"""

import fcntl
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import dagster as dg

# A run whose process died is tried again. One that was held, or refused its input, would end the same way.
MAX_RETRIES = "dagster/max_retries"
RETRY_A_CRASH = {
    MAX_RETRIES: "1",
    "dagster/retry_strategy": "ALL_STEPS",
    "dagster/retry_on_asset_or_op_failure": "false",
}
RETRY_SECONDS = 60

_held: dict[str, BinaryIO] = {}


def process_tag() -> dict[str, str]:
    return {"mmm/process": f"{socket.gethostname()}:{os.getpid()}"}


def mark_alive(storage: str | Path, run_id: str) -> None:
    """Until this process ends or starts its next run. `storage` is the instance's root directory."""
    if run_id in _held:
        return
    while _held:
        _held.popitem()[1].close()
    # Locked before it gets its name, so that no one sees it free.
    hidden = Path(storage, "alive", f".{run_id}")
    hidden.parent.mkdir(exist_ok=True)
    _held[run_id] = hidden.open("wb")
    fcntl.flock(_held[run_id], fcntl.LOCK_EX)
    hidden.replace(hidden.with_name(run_id))


def fail_dead_runs(instance: dg.DagsterInstance) -> None:
    for path in Path(instance.root_directory, "alive").glob("[!.]*"):
        with suppress(BlockingIOError, FileNotFoundError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            run = instance.get_run_by_id(path.name)
            if run and run.status == dg.DagsterRunStatus.CANCELING:
                instance.report_run_canceled(run)
            elif run and not run.is_finished:
                instance.report_run_failed(run, "The run's process died. out/latest/ is still one whole run.")
            if not _awaits_retry(instance, path.name):
                path.unlink()


def _awaits_retry(instance: dg.DagsterInstance, run_id: str) -> bool:
    """Dagster's daemon overlooks a failure whose event it reads before the run's status has changed.

    So a failure that is still not retried after a while is reported again.
    """
    record = instance.get_run_record_by_id(run_id)
    tags = record.dagster_run.tags if record else {}
    if not record or tags.get("dagster/will_retry") != "true" or "dagster/auto_retry_run_id" in tags:
        return False
    if time.time() - (record.end_time or 0) > RETRY_SECONDS:
        instance.report_run_failed(record.dagster_run, "The run has not been retried yet.")
    return True
