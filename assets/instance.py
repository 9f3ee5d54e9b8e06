"""Dagster's own storage for a project."""

import os
from pathlib import Path

import dagster as dg
import yaml
from filelock import FileLock

from mmm_pipeline.config import Project
from mmm_pipeline.warehouse.files import replacing

LOCATION = "mmm"
SETTINGS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    # Capturing the output costs four more processes, and takes the terminal away from the progress bar.
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
    "run_monitoring": {"enabled": True, "max_runtime_seconds": 21600},
    "run_retries": {"enabled": True, "max_retries": 0},
    "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
}


def dagster_home(project: Project) -> Path:
    """DAGSTER_HOME if it is set, or else .mmm/dagster, whose dagster.yaml is written once and then left."""
    if chosen := os.environ.get("DAGSTER_HOME"):
        return Path(chosen).expanduser().resolve()
    home = project.state / "dagster"
    with FileLock(project.state / "dagster.lock"):
        if not home.exists():
            # Under another name, since Dagster cannot mend databases whose creation was cut short.
            with replacing(home) as partial:
                partial.mkdir()
                (partial / "dagster.yaml").write_text(yaml.safe_dump(SETTINGS), encoding="utf-8")
                with dg.DagsterInstance.from_config(str(partial)) as instance:
                    _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
    return home
