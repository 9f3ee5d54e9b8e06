"""A source's files, as one table with the columns that matter."""

import glob
import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ..config.secrets import redact
from ..config.sources import Source
from ..errors import InputError, suggest
from ..tables import (
    Table,
    read_table,
)
from ..tables.limits import MAX_ROWS, check_limit
from .columns import required_columns, wanted_columns, with_required_columns
from .wording import each

MAX_FILES = 10_000
LARGE_BYTES = 16 * 2**20
_READERS = 4  # Part of the work holds the interpreter's lock, so more would only take more memory.


def is_one_large_file(folder: Path, source: Source) -> bool:
    paths = _expand(folder, source.file)
    return len(paths) == 1 and paths[0].stat().st_size > LARGE_BYTES


def load_table(folder: Path, source: Source, *, fewest_labels: bool = False) -> Table:
    """Read the columns that the source names, and the labels that tell its rows apart, from all its files."""
    paths = _expand(folder, source.file)
    if not paths:
        parent = (folder / source.file).parent
        beside = [_shown(folder, path) for path in sorted(parent.glob("[!.]*")) if path.is_file()]
        advice = suggest(source.file, beside) if beside else "Paths are relative to the folder of mmm.yaml."
        raise InputError(f'mmm.yaml: there is no file "{redact(source.file)}". {advice}')
    check_limit(source.file, len(paths), MAX_FILES, "files")
    lengths: list[int] = []

    def read(path: Path) -> Table:
        check_limit(source.file, sum(lengths), MAX_ROWS, "rows")
        table = _read_file(path, _shown(folder, path), source, fewest_labels)
        lengths.append(len(table))
        return table

    tables = _read_in_parallel(read, paths)
    check_limit(source.file, sum(lengths), MAX_ROWS, "rows")
    table = Table.concat(source.file, tables)
    if not len(table):
        raise InputError(f"{table.name}: there are no rows below the column names. Export it again.")
    return table


def _read_in_parallel(read: Callable[[Path], Table], paths: list[Path]) -> list[Table]:
    """Read many files on threads. A single one is read here, since Ctrl-C cannot reach a thread."""
    if len(paths) == 1:
        return [read(paths[0])]
    pool = ThreadPoolExecutor(_READERS)
    try:
        return each(Future.result, [pool.submit(read, path) for path in paths])
    finally:
        pool.shutdown(cancel_futures=True)


def _read_file(path: Path, name: str, source: Source, fewest_labels: bool) -> Table:
    table = read_table(
        path,
        required_columns(source),
        name=name,
        sheet=source.sheet,
        table=source.table,
        query=source.query,
        encoding=source.encoding,
        wanted=wanted_columns(source, fewest_labels=fewest_labels),
    )
    return with_required_columns(table, source)


def _expand(folder: Path, pattern: str) -> list[Path]:
    """Return the matching files in natural order, without the lock files that spreadsheets leave."""
    pattern = pattern.replace("\\", "/")
    if (folder / pattern).is_file():
        return [folder / pattern]
    paths = [folder / found for found in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207
    return sorted((path for path in paths if path.is_file() and not path.name.startswith("~$")), key=_natural)


def _natural(path: Path) -> list[str]:
    return [
        part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path.with_suffix("")))
    ]


def _shown(folder: Path, path: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
