"""out/mmm.duckdb: views over the runs' files.

A view sees each new run at once, so an analyst who holds the file open neither blocks a run nor misses one.
"""

import glob
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from pyarrow import ArrowException

from ..config import Project
from ..files import write_text
from . import database
from .database import literal
from .releases import PUBLISHING
from .stored import run_folders

_RUN_COLUMNS = (
    "{run_id: 'VARCHAR', created: 'TIMESTAMP', format: 'INTEGER', version: 'VARCHAR', as_of: 'DATE', "
    "first_week: 'DATE', last_week: 'DATE', rebuilds: 'VARCHAR', compared_with: 'VARCHAR', "
    "dagster_run_id: 'VARCHAR', data_fingerprint: 'VARCHAR', anchors_fingerprint: 'VARCHAR', "
    "failed_checks: 'VARCHAR[]', notices: 'VARCHAR[]'}"
)
_RELEASE_COLUMNS = (
    "{decided_at: 'TIMESTAMP', run_id: 'VARCHAR', action: 'VARCHAR', "
    "decided_by: 'VARCHAR', reason: 'VARCHAR'}"
)


def update_views(
    project: Project, tables: Iterable[str], folders: Mapping[str, Path], *, afresh: bool = False
) -> str | None:
    """Bring the views up to date, and leave analysts' own tables alone. Returns a notice if all is not well.

    `tables` are the runs' own. `folders` holds further views by name, each over a folder of Parquet files.
    With `afresh`, even views that seem current are defined again.
    """
    path, notice = database.database_path(project), None
    patterns = {name: f"runs/*/parquet/{name}.parquet" for name in tables}
    patterns |= {
        name: f"{os.path.relpath(folder, project.out)}/*.parquet" for name, folder in folders.items()
    }
    try:
        found = database.inspect(path)
        if found.condition == "damaged":
            notice = (
                "out/mmm.duckdb was damaged, and has been made again. If you kept tables of your own in it, "
                f"restore it from a backup. The damaged file is {database.discard(project)}"
            )
        _add_views(project, _definitions(project.out, patterns), found, afresh)
        if found.condition == "too new":
            database.convert(path)
    except (duckdb.Error, OSError, ArrowException) as error:
        return (
            f"out/mmm.duckdb could not be changed ({str(error).splitlines()[0]}). The views that it has show "
            "this run all the same. The next run, or `mmm sync`, tries again."
        )
    return notice


def _add_views(project: Project, wanted: dict[str, str], found: database.Contents, afresh: bool) -> None:
    """Defining a view reads every run's file, and locks analysts out meanwhile, so it is noted and not repeated.

    DuckDB before 1.5 refuses a view whose columns have changed since, so the note has the columns too.
    """
    path, stamp = database.database_path(project), project.state / "views.json"
    noted, current = _read_stamp(stamp), _with_columns(project, wanted)
    if found.condition == "in use":
        # Changed columns can wait. They are struck from the note, so that the next run sees to them.
        due = [name for name in wanted if not noted.get(name, "").startswith(wanted[name])]
        current = {name: note if noted.get(name) == note else wanted[name] for name, note in current.items()}
    else:
        due = [
            name for name in wanted if afresh or name not in found.names or noted.get(name) != current[name]
        ]
    if due:
        with (database.connect if path.exists() else database.created)(path) as connection:
            _define(connection, {name: wanted[name] for name in due})
    if noted | current != noted:
        write_text(stamp, json.dumps(noted | current))


def _read_stamp(path: Path) -> dict[str, str]:
    try:
        return {name: str(note) for name, note in dict(json.loads(path.read_bytes())).items()}
    except (FileNotFoundError, TypeError, ValueError):
        return {}


def _with_columns(project: Project, queries: dict[str, str]) -> dict[str, str]:
    """Each query, followed by the columns of the newest run's table of that name."""
    notes = dict(queries)
    for run in run_folders(project)[-1:]:
        for name in queries.keys() & run.table_names:
            notes[name] += (
                f" -- {[(field.name, str(field.type)) for field in pq.read_schema(run.parquet(name))]}"
            )
    return notes


def _define(connection: duckdb.DuckDBPyConnection, wanted: dict[str, str]) -> None:
    own_tables = {name for (name,) in connection.sql("SELECT table_name FROM duckdb_tables()").fetchall()}
    connection.begin()
    for name, query in wanted.items():
        if name not in own_tables:
            view = '"' + name.replace('"', '""') + '"'
            connection.execute(f"CREATE OR REPLACE VIEW {view} AS {query}")
    connection.commit()


def _definitions(out: Path, patterns: Mapping[str, str]) -> dict[str, str]:
    def parquet(pattern: str) -> str:
        return f"FROM read_parquet({_inside(out, pattern)}, union_by_name = true, hive_partitioning = false)"

    def records(pattern: str, columns: str) -> str:
        return f"FROM read_json({_inside(out, pattern)}, columns = {columns}, hive_partitioning = false)"

    return {name: parquet(pattern) for name, pattern in patterns.items()} | {
        "runs": records("runs/*/run.json", _RUN_COLUMNS),
        "releases": records("releases.jsonl", _RELEASE_COLUMNS),
        # The last run to be published is the one in out/latest/.
        "latest": (
            "SELECT run_id, decided_at FROM releases "
            f"WHERE action IN {PUBLISHING} ORDER BY decided_at DESC LIMIT 1"
        ),
    }


def _inside(out: Path, pattern: str) -> str:
    """SQL for a path under out/ that is still right after the project folder has been moved or copied.

    A view cannot ask where its database lies, but DuckDB's folder for temporary files is by default
    beside it. Where the file is attached to another one, or copied out alone, the last known place serves.
    """
    beside = "current_setting('temp_directory')"
    escaped = rf"regexp_replace(parse_dirpath({beside}), '([*?\[])', '[\1]', 'g')"
    known = literal(glob.escape(str(out)))
    folder = f"CASE WHEN ends_with({beside}, '/out/mmm.duckdb.tmp') THEN {escaped} ELSE {known} END"
    return f"{folder} || {literal('/' + pattern)}"
