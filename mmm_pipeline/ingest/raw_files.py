"""The Parquet files of the record of loads: where they lie, how they are written, and whether they are whole.

raw/v1/rows/<digest>.parquet        the figures of one version of one file
raw/v1/weekly/<load>.parquet        what a load came to by week
raw/v1/restatements/<load>.parquet  where that differs from the load before
raw/v1/loads/<load>.parquet         the file versions of a load; written last, so it marks a whole one

A file that is lost for good is replaced by one with no rows, so that the views over its folder still work.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from ..config import Project
from ..files import replacing, set_aside
from ..locks import locked

LOAD_FOLDERS = ("weekly", "restatements", "loads")
_PLACEHOLDER = pa.schema({"loaded_at": pa.timestamp("us", "UTC")})


def raw_folder(project: Project, name: str) -> Path:
    return project.state / "raw" / "v1" / name


def raw_path(project: Project, folder: str, name: str) -> Path:
    return raw_folder(project, folder) / f"{name}.parquet"


def raw_lock(project: Project) -> AbstractContextManager[None]:
    return locked(raw_folder(project, "lock"), "Another run is storing its data.")


def loads(project: Project) -> list[str]:
    """Return the names of the loads, oldest first."""
    return sorted(path.stem for path in raw_folder(project, "loads").glob("[0-9]" * 6 + "-*.parquet"))


def write(project: Project, path: Path, batches: Iterable[pa.Table]) -> None:
    """Write the batches as one file. A file that has the name already is damaged, and is set aside."""
    remaining = iter(batches)
    first = next(remaining)
    options = {
        "use_dictionary": [name for name in first.column_names if name not in ("row", "value")],
        "write_statistics": ["date"],
        "write_batch_size": 2**16,
        "write_page_checksum": True,
        "store_schema": False,
    }
    set_aside(path, project.state, leave=True)
    with replacing(path) as partial, pq.ParquetWriter(partial, first.schema, **options) as writer:
        writer.write_table(first)
        for batch in remaining:
            writer.write_table(batch)


def condition(path: Path, *, quick: bool = False) -> Literal["whole", "damaged", "given up"]:
    """Return the file's condition. A missing one counts as damaged, and a `quick` look reads only the footer."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            if file.schema_arrow.names == _PLACEHOLDER.names:
                return "given up"
            if "loaded_at" not in file.schema_arrow.names:
                return "damaged"
            return "whole" if quick or file.scan_contents() == file.metadata.num_rows else "damaged"
    except PermissionError:
        raise
    except (OSError, ValueError, pa.ArrowException):
        return "damaged"


def damaged_files(project: Project, *, quick: bool = False) -> list[Path]:
    """Return the damaged files. A `quick` look covers the newest load, and only the footers of its rows."""
    paths, rows = [], set() if quick else set(raw_folder(project, "rows").glob("*.parquet"))
    for load in loads(project)[-1 if quick else 0 :]:
        paths += [
            path for name in LOAD_FOLDERS if condition(path := raw_path(project, name, load)) == "damaged"
        ]
        if condition(listed := raw_path(project, "loads", load)) == "whole":
            digests = pq.ParquetFile(listed).read(["digest"])["digest"].to_pylist()
            rows |= {raw_path(project, "rows", digest) for digest in digests}
    return paths + [path for path in sorted(rows) if condition(path, quick=quick) == "damaged"]


def give_up(project: Project, path: Path) -> str:
    """Put an empty file in the place of one that cannot be made again, and return the news of it."""
    write(project, path, [_PLACEHOLDER.empty_table()])
    return (
        f"{path} was damaged or missing, and today's files cannot make it again. No result depends on it, but "
        "the raw_ views lack its rows until you restore it from a backup."
    )
