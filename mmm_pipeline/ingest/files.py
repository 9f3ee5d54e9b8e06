"""A source's files, as one table with the columns that matter."""

import glob
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ..config import Project
from ..config.sources import ControlSource, SalesSource, Source, SpendSource
from ..errors import InputError, suggest
from ..tables import (
    Table,
    date_parts,
    fold,
    looks_numeric,
    name_key,
    names_last_day,
    read_table,
    with_joined_date,
)
from ..tables.limits import MAX_ROWS, check_limit
from .label_columns import finest_labels, is_label
from .patterns import is_pattern, matching, matching_columns
from .wording import each

MAX_FILES = 10_000
LARGE_BYTES = 16 * 2**20
_READERS = 4  # Part of the work holds the interpreter's lock, so more would only take more memory.


def source_files(project: Project) -> list[Path]:
    """The data files that exist now. Nothing is read."""
    sources = project.settings.sources.values()
    return sorted({path for source in sources for path in _expand(project.folder, source.file)})


def is_one_large_file(folder: Path, source: Source) -> bool:
    paths = _expand(folder, source.file)
    return len(paths) == 1 and paths[0].stat().st_size > LARGE_BYTES


def load_table(folder: Path, source: Source, *, fewest_labels: bool = False) -> Table:
    """The columns that the source names, and the labels that tell its rows apart."""
    paths = _expand(folder, source.file)
    if not paths:
        parent = (folder / source.file).parent
        beside = [_shown(folder, path) for path in sorted(parent.glob("[!.]*")) if path.is_file()]
        advice = suggest(source.file, beside) if beside else "Paths are relative to the folder of mmm.yaml."
        raise InputError(f'mmm.yaml: there is no file "{source.file}". {advice}')
    check_limit(source.file, len(paths), MAX_FILES, "files")
    lengths: list[int] = []

    def read(path: Path) -> Table:
        check_limit(source.file, sum(lengths), MAX_ROWS, "rows")
        table = _read_file(path, _shown(folder, path), source, fewest_labels)
        lengths.append(len(table))
        return table

    tables = _side_by_side(read, paths)
    check_limit(source.file, sum(lengths), MAX_ROWS, "rows")
    table = Table.concat(source.file, tables)
    if not len(table):
        raise InputError(f"{table.name}: there are no rows below the column names. Export it again.")
    return table


def _side_by_side(read: Callable[[Path], Table], paths: list[Path]) -> list[Table]:
    """Ctrl-C cannot reach a thread. So one file is read here, and of many, only those under way are waited for."""
    if len(paths) == 1:
        return [read(paths[0])]
    pool = ThreadPoolExecutor(_READERS)
    try:
        return each(Future.result, [pool.submit(read, path) for path in paths])
    finally:
        pool.shutdown(cancel_futures=True)


def value_columns(table: Table, source: Source) -> list[str]:
    """The columns that hold a source's values, the outcome or the amount first."""
    found = each(lambda pattern: matching_columns(table, pattern), _value_patterns(source))
    return list(dict.fromkeys(column for columns in found for column in columns))


def amount_columns(table: Table, source: Source) -> list[str]:
    """The columns of sales or of spend. A source with neither has its first column of values."""
    if isinstance(source, SpendSource) and not source.channel_column:
        organic = [
            rule.match for rules in source.organic.values() for rule in rules if not is_pattern(rule.match)
        ]
        rules = [rule.match for rules in source.channels.values() for rule in rules]
        found = [column for rule in rules for column in matching_columns(table, rule)]
        return [column for column in dict.fromkeys(found) if not _is_named(column, organic)]
    return value_columns(table, source)[:1]


def _value_patterns(source: Source) -> list[str]:
    names: list[str | None] = []
    if isinstance(source, SalesSource):
        names += [source.outcome, source.outcome_times]
    if isinstance(source, ControlSource):
        names += [source.population, *(control.column for control in source.controls.values())]
    if isinstance(source, SpendSource):
        names.append(source.amount)
        if not source.channel_column:
            names += [rule.match for rules in (source.channels | source.organic).values() for rule in rules]
        for columns in (source.exposure, source.reach, source.frequency):
            names += columns.values() if isinstance(columns, dict) else [columns]
    return [name for name in names if name]


def _read_file(path: Path, name: str, source: Source, fewest_labels: bool) -> Table:
    channel_column = source.channel_column if isinstance(source, SpendSource) else None
    dates = date_parts(source.date)
    keys = [key for key in (*dates, source.geo, channel_column, *source.split_by) if key]
    named = [*keys, *source.where, *source.where_not, *_value_patterns(source)]
    required = list(dict.fromkeys(column for column in named if not is_pattern(column)))

    def wanted(first_cells: Mapping[str, Sequence[str]]) -> set[str]:
        columns = {column for column in first_cells if _is_named(column, [*named, source.date])}
        labels = [
            column
            for column, cells in first_cells.items()
            if column not in columns and is_label(column, cells)
        ]
        if fewest_labels:
            labels = finest_labels(
                first_cells, [column for column in columns if _is_named(column, keys)], labels
            )
        # A remark tells no rows apart, but it may be where a row is called a total.
        remarks = [
            column for column, cells in first_cells.items() if not (fewest_labels or looks_numeric(cells))
        ]
        # A period's last day may be written as a number.
        return columns.union(labels, remarks, filter(names_last_day, () if fewest_labels else first_cells))

    table = read_table(
        path,
        required,
        name=name,
        sheet=source.sheet,
        table=source.table,
        query=source.query,
        encoding=source.encoding,
        wanted=wanted,
    )
    table.require(*(required[len(dates) :] if table.find(source.date) else required))
    return with_joined_date(table, source.date, source.period)


def _is_named(column: str, names: Sequence[str]) -> bool:
    key = name_key(column)
    return any(
        key == name_key(name) or (is_pattern(name) and matching(name, [fold(column)])[0]) for name in names
    )


def _expand(folder: Path, pattern: str) -> list[Path]:
    """In natural order of name, without the lock files that spreadsheets leave."""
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
