"""Starts a project: brings its files into the folder and drafts mmm.yaml from their columns."""

import filecmp
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ...config.gitignore import write_gitignore
from ...config.project import SETTINGS_FILE
from ...errors import InputError
from ...tables import Table, read_table
from ...tables.dates import month_number
from ...tables.files import sheet_names
from ..wording import each
from .profile import Profile
from .sources import draft_sources
from .text import draft_lines

type _Tables = dict[tuple[str, str | None], Table]
"""By the file's path in mmm.yaml and, in a workbook with several tables, the sheet."""

_LARGEST_COPY = 200 * 2**20
_DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_ANCHOR_COLUMNS = ("id", "channel", "metric", "estimate")


@dataclass(frozen=True)
class Started:
    path: Path
    has_blanks: bool
    questions: tuple[str, ...]
    notices: tuple[str, ...]


def start_project(folder: Path, files: Sequence[Path], *, replace: bool = False) -> Started:
    """Without `files`, the data files that are already in the folder are used."""
    path = folder / SETTINGS_FILE
    if path.exists() and not replace:
        raise InputError(f"{path} already exists. Edit it, or replace it with --force.")
    files = [folder / file if not file.exists() and (folder / file).exists() else file for file in files]
    files = list(dict.fromkeys(files)) or [
        file
        for file in sorted([*folder.glob("[!.~]*"), *folder.glob("data/[!.~]*")])
        if file.suffix.lower() in _DATA_SUFFIXES
    ]
    tables = each(_read_sheets, files)
    notices: list[str] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        places = [_place(file, folder, notices) for file in files]
        placed = {
            (place, sheet): own[sheet] for place, own in zip(places, tables, strict=True) for sheet in own
        }
        text, questions = _draft(folder.resolve().name, _merge_drops(placed))
        path.write_text(text, encoding="utf-8", errors="replace")
        write_gitignore(folder)
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be written ({error.strerror}). Choose another folder."
        ) from error
    return Started(path, "# TODO" in text, tuple(questions), tuple(notices))


def _draft(name: str, tables: _Tables) -> tuple[str, list[str]]:
    anchors = [place for place, table in tables.items() if all(map(table.find, _ANCHOR_COLUMNS))]
    profiles = [Profile.of(*place, table) for place, table in tables.items() if place not in anchors]
    sources = draft_sources(profiles)
    lines = draft_lines(name, sources, anchors[0][0] if anchors else None, profiles)
    return "\n".join(lines) + "\n", sources.questions


def _read_sheets(file: Path) -> dict[str | None, Table]:
    likeliest, tables = read_table(file, name=str(file)), dict[str | None, Table]()
    for sheet in sheets if len(sheets := sheet_names(file)) > 1 else ():
        with suppress(InputError):  # An empty sheet holds nothing to draft.
            tables[sheet] = read_table(file, name=str(file), sheet=sheet)
    return tables if len(tables) > 1 else {None: likeliest}


def _place(file: Path, folder: Path, notices: list[str]) -> str:
    """The file's path in mmm.yaml. A small outside file is copied in, so that the folder can be moved."""
    file, folder = file.resolve(), folder.resolve()
    if file.is_relative_to(folder):
        return file.relative_to(folder).as_posix()
    copy = folder / "data" / file.name
    taken = copy.exists() and not filecmp.cmp(file, copy, shallow=False)
    if taken or file.stat().st_size > _LARGEST_COPY or file.suffix.lower() not in _DATA_SUFFIXES:
        return file.as_posix()
    copy.parent.mkdir(exist_ok=True)
    shutil.copyfile(file, copy)
    notices.append(f"{file.name} was copied to {copy.parent}. Put newer data there.")
    return f"data/{file.name}"


def _merge_drops(tables: _Tables) -> _Tables:
    """Files with the same columns, whose names differ only in their numbers or months, become one glob."""
    groups: dict[tuple[str, str | None, tuple[str, ...]], list[str]] = {}
    for (file, sheet), table in tables.items():
        groups.setdefault((_glob_for(file), sheet, table.header), []).append(file)
    merged: _Tables = {}
    for (pattern, sheet, _), files in groups.items():
        if len(files) > 1 and {file for file, _ in tables if fnmatchcase(file, pattern)} == set(files):
            merged[pattern, sheet] = Table.concat(pattern, [tables[file, sheet] for file in files])
        else:
            merged |= {(file, sheet): tables[file, sheet] for file in files}
    return merged


def _glob_for(file: str) -> str:
    parent, slash, name = file.rpartition("/")
    name = re.sub(r"[^\W\d_]+", lambda word: "1" if month_number(word[0]) else word[0], name)
    return parent + slash + re.sub(r"\d([\d_ -]*\d)?", "*", name)
