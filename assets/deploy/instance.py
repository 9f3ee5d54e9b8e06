"""Dagster's own storage and queue: in the folder, or in PostgreSQL on a cluster."""

import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dagster as dg
import yaml

from mmm_pipeline.config import Project
from mmm_pipeline.config.cluster import BROKER, POSTGRES, default_slots, on_cluster
from mmm_pipeline.config.portfolio import Portfolio
from mmm_pipeline.config.secrets import Address
from mmm_pipeline.errors import InputError, warn
from mmm_pipeline.files import replacing, set_aside, write_text
from mmm_pipeline.locks import locked
from mmm_pipeline.tracking.sqlite_files import is_damaged

from ..names import PROJECT_TAG

SETTINGS: dict[str, Any] = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    # Capturing the output costs four more processes, and takes the terminal away from the progress bar.
    # The module is private by its name, but this is how Dagster's manual says to switch that off.
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
    "run_monitoring": {"enabled": True, "max_runtime_seconds": 21600},
    "run_retries": {"enabled": True, "max_retries": 0},
    "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
}
_ON_A_CLUSTER = {
    # By name, so that the password is neither in this file nor in the UI nor in a message to a worker.
    "storage": {"postgres": {"postgres_url": {"env": POSTGRES}}},
    "run_launcher": {"module": "mmm_assets.cluster", "class": "Launcher"},
    # A run counts as starting for as long as it waits for a free worker.
    "run_monitoring": SETTINGS["run_monitoring"] | {"start_timeout_seconds": 21600},
}
_RUNS_ON_A_CLUSTER = 100
_HANDOVERS = {
    dg.DagsterEventType[name] for name in ("HANDLED_OUTPUT", "LOADED_INPUT", "STEP_INPUT", "HOOK_SKIPPED")
}
_DATABASES = ("history/runs.db", "history/runs/index.db", "schedules/schedules.db")


def dagster_home(served: Project | Portfolio) -> Path:
    """.mmm/dagster, whose dagster.yaml is written once and then left. Off a cluster, DAGSTER_HOME overrides it."""
    if on_cluster():
        return _cluster_home(served.home / "dagster-cluster")
    if chosen := os.environ.get("DAGSTER_HOME"):
        return Path(chosen).expanduser().resolve()
    alone = isinstance(served, Project) and served.member is None
    return _created(served.home / "dagster", SETTINGS if alone else SETTINGS | _for_many(default_slots()))


def omit_handovers(instance: dg.DagsterInstance) -> None:
    """Keep out of the history the events that only say that a value was handed from one step to the next.

    They are half of a run's events, and cost a second. Dagster asks this method, which is not public, about each.
    """
    wanted = instance.should_store_event
    instance.should_store_event = lambda event: (  # type: ignore[method-assign]
        event.dagster_event_type not in _HANDOVERS and wanted(event)
    )


def has_history(project: Project) -> bool:
    """Return whether `mmm run` or `mmm ui` has a history for this project, which is not made by asking."""
    return on_cluster() or bool(os.environ.get("DAGSTER_HOME")) or (project.home / "dagster").is_dir()


def _for_many(at_once: int) -> dict[str, Any]:
    # A second run of a project would only wait for the first one's lock, in a place that another could use.
    one_a_project = {"key": PROJECT_TAG, "value": {"applyLimitPerUniqueValue": True}, "limit": 1}
    return {
        "concurrency": {"runs": {"max_concurrent_runs": at_once, "tag_concurrency_limits": [one_a_project]}},
        "code_servers": {"local_startup_timeout": 900, "reload_timeout": 900},
        # So that one project's slow files delay no other's tick.
        "schedules": {"use_threads": True, "num_workers": 4},
        "sensors": {"use_threads": True, "num_workers": 4},
    }


def _cluster_home(home: Path) -> Path:
    if not (find_spec("dagster_celery") and find_spec("dagster_postgres")):
        raise InputError(f'{BROKER} is set, which needs the cluster extra: pip install ".[cluster]"')
    import psycopg2

    # Dagster reads the variable itself, here and in every process that it starts.
    os.environ[POSTGRES] = Address.parse(os.environ[POSTGRES]).with_login
    try:
        psycopg2.connect(os.environ[POSTGRES].replace("+psycopg2", "", 1), connect_timeout=10).close()
    except psycopg2.Error:
        # The driver's own text may quote the address, with its password.
        raise InputError(
            f"PostgreSQL cannot be reached, or refused the login. Check that it runs, and {POSTGRES}."
        ) from None
    return _created(home, SETTINGS | _for_many(_RUNS_ON_A_CLUSTER) | _ON_A_CLUSTER)


def _created(home: Path, settings: dict[str, Any]) -> Path:
    with locked(home.with_name("dagster.lock"), "Another process is setting up Dagster's storage."):
        chosen = _mended_settings(home, settings)
        if any(is_damaged(home / name) for name in _DATABASES):
            warn(
                f"Dagster's history was damaged, and starts afresh. The old one is {set_aside(home, home.parent)}"
            )
        if not home.exists():
            # Under another name, since Dagster cannot mend databases whose creation was cut short.
            with replacing(home) as partial:
                partial.mkdir()
                (partial / "dagster.yaml").write_text(chosen, encoding="utf-8")
                with dg.DagsterInstance.from_config(str(partial)) as instance:
                    # Not public, but each database is made only when it is first asked for.
                    _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
    return home


def _mended_settings(home: Path, settings: dict[str, Any]) -> str:
    """Return the text of dagster.yaml, with the user's edits. One that is damaged is written again."""
    file, usual = home / "dagster.yaml", yaml.safe_dump(settings)
    if not home.exists():
        return usual
    with suppress(FileNotFoundError, ValueError, yaml.YAMLError):
        found = yaml.safe_load(text := file.read_text(encoding="utf-8"))
        cut_short = usual.startswith(text) and found != settings
        if isinstance(found, dict) and not cut_short:
            return text
    warn(f"{file} was damaged, and is written again. Any old one is in {home.parent / 'damaged'}")
    set_aside(file, home.parent)
    write_text(file, usual)
    return usual
