"""Which of a stored run's files are missing, or no longer as they were written."""

import json
import zipfile
from pathlib import Path

from ..errors import DamagedFile
from .stored import INPUTS, MODELS, StoredRun

PAGES = (".csv", ".html", ".svg", ".xlsx")
_TABLES_OF_EVERY_RUN = (
    "anchors",
    "checks",
    "panel",
    "plan",
    "roas",
    "track_record_anchors",
    "track_record_weeks",
)


def damaged_files(run: StoredRun, *, published: bool = False) -> list[Path]:
    """A run that has lost both posteriors was pruned, unless it is the `published` one."""
    posteriors = {run.posterior(model) for model in MODELS}
    pruned = not (published or any(path.exists() for path in posteriors))
    return [path for path in _files(run) if not ((pruned and path in posteriors) or is_whole(run, path))]


def can_be_compared_with(run: StoredRun) -> bool:
    """Whether its tables and inputs are whole. A posterior can be fitted again, and no run reads a page."""
    needed = (path for path in _files(run) if path.parent.name in ("parquet", "inputs"))
    return all(is_whole(run, path) for path in needed)


def is_whole(run: StoredRun, path: Path) -> bool:
    """By its checksum, or where it has none, by whether it can be read."""
    try:
        if path.name == "run.json":
            return run.record.run_id == run.id
        if run.checksum_of(path):
            run.verify(path)
            return True
        return run.read(path, _opens)
    except DamagedFile:
        return False


def expected_tables(run: StoredRun) -> set[str]:
    """Those that it has, and those that it is known to have had."""
    listed = {Path(name).stem for name in run.checksums if name.endswith(".parquet")}
    return {*run.table_names, *(listed or _TABLES_OF_EVERY_RUN)}


def _files(run: StoredRun) -> list[Path]:
    tables = expected_tables(run)
    names = ("run.json", "report.html", "plan.xlsx", *run.checksums, *(f"{table}.csv" for table in tables))
    parts = (*map(run.input, INPUTS), *map(run.posterior, MODELS), *map(run.parquet, tables))
    return sorted({*parts, *(run.folder / name for name in names)})


def _opens(path: Path) -> bool:
    match path.suffix:
        case ".parquet":
            import pyarrow.parquet as pq

            return "run_id" in pq.read_table(path).column_names
        case ".nc":
            import xarray as xr

            return not xr.load_datatree(path, engine="h5netcdf").is_empty
        case ".json":
            return json.loads(path.read_bytes()) is not None
        case ".xlsx":
            with zipfile.ZipFile(path) as book:
                return book.testzip() is None
        case ".csv":
            return path.read_bytes().decode().endswith("\n")
    return path.read_bytes().decode().rstrip().endswith(("</html>", "</svg>"))
