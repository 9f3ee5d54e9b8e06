"""The file out/mmm.duckdb, which also holds analysts' own tables: looking into it, and making it anew."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import duckdb

from ..config import Project
from ..files import replacing, set_aside

# Analysts' tools lag DuckDB, so the file is kept in the format that DuckDB 1 reads.
_STORAGE = "v1.0.0"
_CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "storage_compatibility_version": _STORAGE}


@dataclass(frozen=True)
class Contents:
    """`names` are those of its views and tables. They are not known while it is `in use`."""

    condition: Literal["whole", "too new", "in use", "missing", "damaged"]
    names: frozenset[str] = frozenset()


def database_path(project: Project) -> Path:
    return project.out / "mmm.duckdb"


def inspect(path: Path) -> Contents:
    """A file that is `too new` is whole, but only DuckDB 2 opens it."""
    if not path.exists():
        return Contents("missing")
    try:
        with duckdb.connect(path, read_only=True, config=_CONFIG) as database:
            names = database.sql("SELECT table_name FROM information_schema.tables").fetchall()
            ((storage,),) = database.sql(
                "SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = current_database()"
            ).fetchall()
    except (duckdb.Error, UnicodeError) as error:
        # DuckDB has no class of error for a file that another process holds.
        held = isinstance(error, duckdb.ConnectionException) or "Could not set lock" in str(error)
        return Contents("in use" if held or not os.access(path, os.R_OK) else "damaged")
    return Contents("whole" if storage.startswith("v1.") else "too new", frozenset(name for (name,) in names))


def connect(path: Path) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(path, config=_CONFIG)


@contextmanager
def created(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A new database, which takes the name `path` once the block has filled it."""
    with replacing(path) as partial:
        _log_of(partial).unlink(missing_ok=True)
        with connect(partial) as database:
            yield database
        _log_of(path).unlink(missing_ok=True)


def convert(path: Path) -> None:
    """Copy all that the file holds into one that DuckDB 1 opens too."""
    with connect(path) as old:  # Held to the end, so that no analyst writes to it meanwhile.
        old.execute("CHECKPOINT")
        with replacing(path) as partial:
            _log_of(partial).unlink(missing_ok=True)
            old.execute(f"ATTACH {literal(str(partial))} AS converted (STORAGE_VERSION '{_STORAGE}')")
            old.execute(f"COPY FROM DATABASE {path.stem} TO converted; DETACH converted")


def discard(project: Project) -> Path | None:
    """Set a damaged file aside, with its write-ahead log, and return where it went."""
    set_aside(_log_of(database_path(project)), project.state)
    return set_aside(database_path(project), project.state)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")
