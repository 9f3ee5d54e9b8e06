"""A source's files, as one table with the columns that matter."""

import glob
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..config import Project
from ..config.sources import ControlSource, SalesSource, Source, SpendSource
from ..errors import InputError, suggest
from ..tables import Table, fold, looks_numeric, name_key, read_table
from ..tables.limits import MAX_ROWS, check_limit
from .patterns import is_pattern, matching
from .wording import each

MAX_FILES = 10_000

_IDENTIFIER = re.compile(
    r"(^|[^a-z])(id|key|code|sku|ean|upc|asin|no|nr|number|zip|dma|hour)$|[a-z]{2}id$"
    r"|^(campaign|product|item|store|shop|outlet|account|order|invoice|brand|category|segment|region|geo|ad)$"
)
_REMARK = re.compile(
    r"(^|[^a-z])(notes?|comments?|remarks?|status|version|revision|index|unnamed|synced|exported|export|updated"
    r"|loaded|modified|extracted)([^a-z]|$)|^(row[ _]?)?(id|no|nr|number)$"
)


def source_files(project: Project) -> list[Path]:
    """The data files that exist now. Nothing is read."""
    sources = project.settings.sources.values()
    return sorted({path for source in sources for path in _expand(project.folder, source.file)})


def load_table(folder: Path, source: Source) -> Table:
    paths = _expand(folder, source.file)
    if not paths:
        parent = (folder / source.file).parent
        beside = [_shown(folder, path) for path in sorted(parent.glob("[!.]*")) if path.is_file()]
        advice = suggest(source.file, beside) if beside else "Paths are relative to the folder of mmm.yaml."
        raise InputError(f'mmm.yaml: there is no file "{source.file}". {advice}')
    check_limit(source.file, len(paths), MAX_FILES, "files")
    rows = 0

    def read(path: Path) -> Table:
        nonlocal rows
        check_limit(source.file, rows, MAX_ROWS, "rows")
        table = _read_file(path, _shown(folder, path), source)
        rows += len(table)
        return table

    table = Table.concat(source.file, each(read, paths))
    if not len(table):
        raise InputError(f"{table.name}: there are no rows below the column names. Export it again.")
    return table


def value_columns(source: Source) -> list[str]:
    """The names and patterns of the columns that hold a source's values."""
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


def is_label(name: str, values: Sequence[str]) -> bool:
    """Whether a column can tell two rows of one date apart, as a campaign or a product does."""
    if _REMARK.search(fold(name)):
        return False
    return (
        bool(_IDENTIFIER.search(fold(name))) and not fold(name).endswith("paid") or not looks_numeric(values)
    )


def _read_file(path: Path, name: str, source: Source) -> Table:
    channel_column = source.channel_column if isinstance(source, SpendSource) else None
    keys = [source.date, source.geo, channel_column, *source.split_by, *source.where, *source.where_not]
    named = [column for column in (*keys, *value_columns(source)) if column]
    required = list(dict.fromkeys(column for column in named if not is_pattern(column)))
    table = read_table(
        path,
        required,
        name=name,
        sheet=source.sheet,
        table=source.table,
        query=source.query,
        encoding=source.encoding,
        wanted=partial(_is_wanted, {name_key(column) for column in named}, list(filter(is_pattern, named))),
    )
    table.require(*required)
    return table


def _is_wanted(keys: set[str], patterns: list[str], name: str, first_cells: Sequence[str]) -> bool:
    if name_key(name) in keys or any(matching(pattern, [fold(name)])[0] for pattern in patterns):
        return True
    return is_label(name, first_cells)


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
