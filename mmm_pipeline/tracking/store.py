"""Opening the MLflow store: the user's own, or SQLite in the project."""

import os
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..errors import InputError, Notify, warn
from ..files import replacing, set_aside
from ..locks import locked
from .addresses import QUIET, artifact_root, chosen_tracking_uri, sqlite_uri, tracking_server
from .sqlite_files import is_damaged

if TYPE_CHECKING:
    from mlflow import MlflowClient

_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def open_store(state: Path, notify: Notify = warn, *, thorough: bool = False) -> "MlflowClient":
    """Return a client. The project's own store is first made, mended or migrated, as it needs."""
    os.environ.update(QUIET)  # MLflow reads this as it is imported.
    from mlflow import MlflowClient

    with locked(state / "mlflow.lock", "Another process is opening MLflow's store."):
        if uri := chosen_tracking_uri():
            return MlflowClient(uri, registry_uri=uri)
        database = state / "mlflow.db"
        if is_damaged(database, thorough=thorough):
            kept = set_aside(database, state)
            notify(f"MLflow's store was damaged, and is made again from the runs. The old one is {kept}")
        if not database.exists():
            # Under another name, since MLflow cannot open a store whose creation was cut short.
            with replacing(database) as partial:
                partial.with_name(f"{partial.name}-journal").unlink(missing_ok=True)
                _upgrade(partial)
        _migrate(database)
        client = MlflowClient(sqlite_uri(database), registry_uri=sqlite_uri(database))
        _follow_move(client, database, artifact_root(state))
        return client


def experiment_id(client: "MlflowClient", state: Path, name: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # A server decides where its artifacts go. Without one MLflow would use the working folder.
        location = None if tracking_server() else artifact_root(state)
        # The tag opens the experiment on its table of runs, rather than on the pages for language models.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return str(client.create_experiment(name, location, tags=kind))
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def _upgrade(database: Path) -> None:
    """Run `mlflow db upgrade`, which makes a store or migrates one."""
    from mlflow.db import upgrade

    upgrade.main([sqlite_uri(database)], standalone_mode=False)


def _migrate(database: Path) -> None:
    """Bring a store of an older MLflow up to date. MLflow does so itself only where a table is missing."""
    with closing(sqlite3.connect(database, timeout=30)) as store:
        if not _is_outdated(store, database):
            return
        # A migration that is cut short leaves a store that no MLflow opens, so it works on a copy.
        with TemporaryDirectory() as folder, closing(sqlite3.connect(Path(folder, "copy.db"))) as copy:
            store.backup(copy)
            _upgrade(Path(folder, "copy.db"))
            copy.backup(store)


def _is_outdated(store: sqlite3.Connection, database: Path) -> bool:
    revision = store.execute("SELECT version_num FROM alembic_version").fetchone()[0]
    if revision not in _revisions():
        raise InputError(
            f"{database} was written by a newer MLflow. Install that one, or delete the file to have every "
            "stored run logged again."
        )
    return bool(revision != _revisions()[0])


@cache
def _revisions() -> list[str]:
    """Return the schemas that the installed MLflow knows, newest first.

    No public call tells an older store from a newer one without changing it, so this reads MLflow's migrations.
    """
    from alembic.script import ScriptDirectory
    from mlflow.store import db_migrations

    return [script.revision for script in ScriptDirectory(db_migrations.__path__[0]).walk_revisions()]


def _follow_move(client: "MlflowClient", database: Path, artifacts: str) -> None:
    """Point the store's absolute paths at `artifacts`, in a new store or once the project folder has moved.

    MLflow has no call that changes them. Logging every run again would lose users' notes and version numbers.
    """
    old = client.get_experiment("0").artifact_location.removesuffix("/0")
    if old == artifacts:
        return
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, column in _PATH_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE instr({column}, :old) = 1",
                {"old": old, "new": artifacts},
            )
