"""The rows of the anchors table, as typed. Nothing here needs the sales or the spend."""

import csv
import hashlib
import json
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from ..config import Project
from ..errors import InputError
from ..tables import Table, fold, read_table
from ..tables.vocabulary import is_called_total
from .columns import DEFAULTS, MAX_ROWS, REQUIRED, Fields, plain, read_fields
from .rules import row_problems

MAX_BYTES = 20 * 2**20


@dataclass(frozen=True, eq=False)
class Row:
    """`fields` holds the cells that are neither blank nor at their default. `place` starts a message.

    `line` is its number in the table as a spreadsheet shows it, and 0 if it is not in the table. Only a
    readout has the last two: its `correlations` as an `Anchor` has them, or the reason that it is `unread`.
    """

    fields: Fields
    place: str
    line: int = 0
    correlations: tuple[tuple[str, float], ...] = ()
    unread: str = ""

    @classmethod
    def of(cls, values: Mapping[str, object], place: str, line: int = 0) -> "Row":
        fields = {name: plain(value) for name, value in values.items() if value is not None}
        return cls(
            {name: value for name, value in fields.items() if value != DEFAULTS.get(name) and value != ""},
            place,
            line,
        )

    @property
    def id(self) -> str:
        return self.text("id")

    @property
    def status(self) -> str:
        return self.text("status")

    @property
    def revision(self) -> str:
        """A hash of what the row says, whatever the order of the columns or the spelling of its numbers."""
        return hashlib.sha256(json.dumps(self.fields, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def experiment(self) -> str:
        """Equal for the readouts of one experiment."""
        return fold(self.text("experiment") or self.id)

    @property
    def last_read(self) -> date | None:
        return self.day("read_until") or self.day("end")

    @property
    def arms(self) -> tuple[float, float]:
        return self.number("spend_low") or 0.0, float(self.fields.get("spend_high", 1.0))

    def text(self, name: str) -> str:
        return str(self.fields.get(name, DEFAULTS.get(name, "")))

    def number(self, name: str) -> float | None:
        return float(self.fields[name]) if name in self.fields else None

    def day(self, name: str) -> date | None:
        return date.fromisoformat(self.text(name)) if name in self.fields else None


def read_rows(project: Project) -> tuple[Row, ...]:
    name = project.settings.anchors
    if name is None:
        return ()
    return checked(parse_rows(open_table(project.folder / name, name)))


def open_table(path: Path, name: str) -> Table:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{name}: an anchors table is at most {MAX_BYTES // 2**20} MB. Is this the right file?"
        )
    table = read_table(path, REQUIRED, name=name)
    if len(table) > MAX_ROWS:
        raise InputError(
            f"{name}: {len(table):,} rows are past the limit of {MAX_ROWS:,}. Is this the right file?"
        )
    return table


def parse_rows(table: Table) -> list[tuple[Row, list[str]]]:
    """Each row, with the problems of its unreadable cells."""
    found = []
    for index, (fields, problems) in enumerate(zip(*read_fields(table), strict=True)):
        if not _is_remark(fields, problems):
            found.append((Row.of(fields, table.place(index), int(table.rows[index])), problems))
    return found


def checked(parsed: Iterable[tuple[Row, list[str]]]) -> tuple[Row, ...]:
    """The rows, or every problem that can be seen without the data."""
    rows: dict[str, Row] = {}
    problems = []
    for row, unreadable in parsed:
        if not row.unread:
            problems += unreadable or [f"{row.place}: {problem}" for problem in row_problems(row.fields)]
        first = rows.setdefault(fold(row.id), row)
        if first is not row and row.id:
            problems.append(
                f'{row.place}: the id "{row.id}" is taken ({first.place}). Give each row its own.'
            )
    if problems:
        raise InputError(
            *problems[:50], *([f"And {len(problems) - 50:,} more."] if len(problems) > 50 else [])
        )
    return tuple(rows.values())


def _is_remark(fields: Fields, problems: list[str]) -> bool:
    """A footnote or a totals line, which says nothing about any channel."""
    if "channel" in fields or "metric" in fields:
        return False
    return ("estimate" not in fields and not problems) or is_called_total(str(fields.get("id", "total")))


def incoming_rows(content: bytes | None, name: str, typed: Mapping[str, str]) -> tuple[Row, ...]:
    """New rows: those of a file's `content`, or else one, with the `typed` cells laid over each."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "rows")
        # Beside a file, the test's dates are the file's concern.
        blank = dict.fromkeys(REQUIRED if content is None else (*REQUIRED, "start"), "")
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(zip(*(blank | dict(typed)).items(), strict=True))
        fields, problems = read_fields(open_table(path, "the options"))
        if problems and problems[0]:
            raise InputError(*(re.sub(r'^.*?, column "(\w+)"', r"\1", problem) for problem in problems[0]))
        found: list[tuple[Row, list[str]]] = [(Row({}, "The new anchor"), [])]
        if content is not None:
            path.write_bytes(content)
            found = parse_rows(open_table(path, name))
    if not found:
        raise InputError(f"{name}: there are no rows below the header.")
    overlay = fields[0] if fields else {}
    return checked((Row.of(row.fields | overlay, row.place), problems) for row, problems in found)
