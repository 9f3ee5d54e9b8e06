"""Adds to the user's table and retires from it. A change is read back before it replaces the file."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from ..config import Project
from ..config.project import SETTINGS_FILE
from ..errors import InputError, suggest
from ..files import replacing
from ..tables import Table, fold
from . import history
from .columns import COLUMNS, NUMBERS, REQUIRED, Fields, cell_text, column_of
from .declared import declared_anchors
from .ledger import DEFAULT_FILE
from .rows import Row, checked, open_table, parse_rows
from .sheet import Sheet, rows_as_csv


def add_rows(project: Project, new: Sequence[Row], judge: Callable[[Sequence[Row]], object]) -> list[str]:
    """Append the rows, unless the table would then be refused, here or by `judge`. Returns any notices."""
    name = project.settings.anchors or DEFAULT_FILE
    path = project.folder / name
    with history.locked(project):
        with tempfile.TemporaryDirectory() as scratch:
            source = path if path.exists() and path.stat().st_size else Path(scratch, "empty.csv")
            if source != path:
                source.write_text(",".join(REQUIRED) + "\n", encoding="utf-8")
            original, table = source.read_bytes(), open_table(source, name)
        before = parse_rows(table)
        rows = checked([*before, *((row, []) for row in new)])
        judge(rows)
        if table.delimiter is None:
            raise InputError(
                f"{_not_text(name)} Add this to it yourself:\n{rows_as_csv([row.fields for row in new])}"
            )
        settings = None if project.settings.anchors else _settings_naming_table(project)

        def versions() -> Iterator[str]:
            for decimal in _decimal_marks(table):
                sheet = Sheet.of(
                    original.decode(table.encoding or "utf-8"), table, (row for row, _ in before)
                )
                for row in new:
                    sheet.append(_in_order(row.fields), decimal)
                yield sheet.text

        _replace(path, table, versions(), [row.fields for row in rows])
        if settings:
            (project.folder / SETTINGS_FILE).write_bytes(settings)
        history.record(project, [row for row, _ in before], {}, whole=False)
        history.record(project, new, {}, whole=False)
    return [f"{SETTINGS_FILE} now has the line `anchors: {DEFAULT_FILE}`."] if settings else []


def retire_row(project: Project, wanted: str, reason: str | None = None) -> Row:
    """Works on a table with faults too, since retiring a row is often their remedy."""
    for declared in declared_anchors(project):
        if wanted == declared.test:
            raise InputError(
                f'"{wanted}" is a test declared in {SETTINGS_FILE}. Set `status: retired` there.'
            )
        if wanted == declared.id:
            raise InputError(
                f'"{wanted}" is one result of the test "{declared.test}". To retire all of them, set '
                f"`status: retired` in {SETTINGS_FILE}. To retire this one, list its channel under `retired` there."
            )
    if (name := project.settings.anchors) is None:
        raise InputError(f"{SETTINGS_FILE} names no anchors table, so there is nothing to retire.")
    path = project.folder / name
    with history.locked(project):
        table = open_table(path, name)
        rows = [row for row, _ in parse_rows(table)]
        old = _only_row(rows, wanted, name)
        if table.delimiter is None:
            raise InputError(f"{_not_text(name)} Put retired in the status column yourself ({old.place}).")
        changes = {"status": "retired"}
        if reason and reason.strip():
            changes["notes"] = f"{old.text('notes')} Retired: {reason}".strip()
        new = replace(old, fields=old.fields | changes)
        sheet = Sheet.of(path.read_bytes().decode(table.encoding or "utf-8"), table, rows)
        for column, text in changes.items():
            sheet.set(old, column, cell_text(text))
        _replace(path, table, iter([sheet.text]), [(new if row is old else row).fields for row in rows])
        for seen in (old, new):
            history.record(project, [seen], {}, whole=False)
    return new


def _only_row(rows: Sequence[Row], wanted: str, name: str) -> Row:
    found = [row for row in rows if fold(row.id) == fold(wanted)]
    if len(found) > 1:
        raise InputError(f'{name}: {len(found)} rows have the id "{wanted}". Give each its own first.')
    if not found:
        raise InputError(
            f'{name}: there is no anchor "{wanted}". {suggest(wanted, (row.id for row in rows))}'
        )
    return found[0]


def _in_order(fields: Fields) -> Mapping[str, object]:
    return {name: fields[name] for name in (*COLUMNS, *fields) if name in fields}


def _decimal_marks(table: Table) -> str:
    """The file's likelier one first."""
    cells = [
        text for name, column in table.cells.items() if column_of(name) in NUMBERS for text in column.texts
    ]
    points, commas = (
        sum(bool(re.search(rf"\d[{mark}](\d\d?|\d{{4,}})\b", text)) for text in cells) for mark in ".,"
    )
    return ",." if commas > points or (commas == points and table.delimiter == ";") else ".,"


def _replace(path: Path, table: Table, versions: Iterator[str], expected: Sequence[Fields]) -> None:
    """Put in the file's place the first version that reads back as `expected`."""
    path = path.resolve()
    try:
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{table.name}: the file is read-only. Nothing was changed.")
        with replacing(path) as draft:
            for text in versions:
                draft.write_bytes(text.encode(table.encoding or "utf-8"))
                with suppress(InputError):
                    if [row.fields for row, _ in parse_rows(open_table(draft, table.name))] == expected:
                        if path.exists():
                            shutil.copymode(path, draft)
                        return
            raise InputError(
                f"{table.name}: the change would not read back as meant, so nothing was changed. Make it in a "
                "spreadsheet."
            )
    except UnicodeError as error:
        raise InputError(
            f"{table.name}: its encoding cannot hold the new text. Save it as CSV UTF-8 first."
        ) from error
    except OSError as error:
        raise InputError(
            f"{table.name}: it cannot be written ({error.strerror}). Close it in other programs."
        ) from error


def _settings_naming_table(project: Project) -> bytes:
    """mmm.yaml as it is once it names the default table, on the line that a draft has commented out."""
    current = (project.folder / SETTINGS_FILE).read_bytes()
    newline = b"\r\n" if b"\r\n" in current else b"\n"
    line = f"anchors: {DEFAULT_FILE}".encode()
    changed, found = re.subn(rb"(?m)^# *(?=" + re.escape(line) + rb"(\s|$))", b"", current, count=1)
    if not found:
        changed += (b"" if current.endswith(b"\n") else newline) + line + newline
    with suppress(yaml.YAMLError):
        before = yaml.safe_load(current)
        if "anchors" not in before and yaml.safe_load(changed) == before | {"anchors": DEFAULT_FILE}:
            return changed
    raise InputError(f"{SETTINGS_FILE} names no anchors table. Set `anchors: {DEFAULT_FILE}` in it first.")


def _not_text(name: str) -> str:
    return f"{name} is not a CSV file, and rewriting it could lose its formulas or formats."
