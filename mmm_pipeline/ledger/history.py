"""Every revision ever seen, in a file of JSON lines that only grows."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime
from typing import Literal

import pandas as pd

from .. import locks
from ..config import Project
from ..errors import DamagedFile, InputError
from ..journal import Journal
from .columns import DEFAULTS, Fields, cell_text
from .declared import declared_anchors
from .rows import Row

FORMAT = 1

type Period = tuple[date, date]


@dataclass(frozen=True)
class Entry:
    """A row as it was when it was `added` or `changed`, its removal, or the period of its `first use`."""

    seen: str
    event: Literal["added", "changed", "removed", "first use"]
    id: str
    revision: str
    fields: Fields


def read_history(project: Project) -> list[Entry]:
    return anchor_journal(project).entries()


def anchor_journal(project: Project) -> Journal[Entry]:
    """Lenient, because a crash could cut a line short in the first release. Its row is logged again."""
    return Journal(project.state / "anchors.jsonl", project.out / ".anchors.copy.jsonl", _parse, lenient=True)


def history_table(project: Project) -> pd.DataFrame:
    """A row for each entry, with the cells that it changed."""
    rows = []
    last: dict[str, Fields] = {}
    for entry in read_history(project):
        if entry.event == "first use":
            changes = [f"an average over {entry.fields['start']} to {entry.fields['end']}"]
        else:
            old, last[entry.id] = last.get(entry.id, {}), entry.fields
            names = [
                name
                for name in entry.fields | old
                if entry.fields.get(name) != old.get(name) and name != "id"
            ]
            changes = [_change(name, old, entry.fields) for name in names if entry.event != "removed"]
        rows.append((entry.seen, entry.event, entry.id, entry.revision, "; ".join(changes)))
    return pd.DataFrame(rows, columns=["seen", "event", "id", "revision", "changes"])


def latest_entries(history: Iterable[Entry]) -> dict[str, Entry]:
    """By id, for the rows that were present when the table was last seen."""
    latest = {entry.id: entry for entry in history if entry.event != "first use"}
    return {name: entry for name, entry in latest.items() if entry.event != "removed"}


def first_use(history: Iterable[Entry], row: Row) -> Period | None:
    """The period modelled when this result was first used. A new estimate under an old id is a new result."""
    for entry in history:
        if (
            entry.event == "first use"
            and entry.id == row.id
            and entry.fields["estimate"] == row.number("estimate")
        ):
            return date.fromisoformat(str(entry.fields["start"])), date.fromisoformat(
                str(entry.fields["end"])
            )
    return None


def record(
    project: Project, rows: Sequence[Row], periods: Mapping[str, Period], *, whole: bool = True
) -> None:
    """Log the rows that differ from their last sight, and the periods of undated anchors in use.

    If `rows` is the `whole` table, those that it no longer has are logged as removed.
    """
    with locked(project):
        history, now = read_history(project), datetime.now(UTC).isoformat(timespec="seconds")
        latest = latest_entries(history)
        entries = [
            Entry(now, "changed" if row.id in latest else "added", row.id, row.revision, row.fields)
            for row in rows
            if row.id not in latest or latest[row.id].revision != row.revision
        ]
        gone = removed(project, history, rows) if whole else []
        entries += [Entry(now, "removed", old.id, old.revision, {}) for old in gone]
        for row in rows:
            if row.id in periods and not first_use(history, row):
                start, end = map(str, periods[row.id])
                fields: Fields = {"estimate": row.fields["estimate"], "start": start, "end": end}
                entries.append(Entry(now, "first use", row.id, row.revision, fields))
        lines = (json.dumps({"format": FORMAT, **asdict(entry)}).encode() for entry in entries)
        anchor_journal(project).append(lines, project.state)


def removed(project: Project, history: Iterable[Entry], rows: Iterable[Row]) -> list[Entry]:
    """The rows that have been deleted since the table was last seen."""
    present = {row.id for row in rows} | {each.id for each in declared_anchors(project)}
    return [entry for name, entry in latest_entries(history).items() if name not in present]


def locked(project: Project) -> AbstractContextManager[None]:
    return locks.locked(project.state / "anchors.lock", "Another command is changing the anchors.")


def _change(name: str, old: Fields, new: Fields) -> str:
    before, after = (cell_text(fields.get(name, DEFAULTS.get(name, "empty"))) for fields in (old, new))
    return f"{name}: {before} -> {after}" if old else f"{name}: {after}"


def _parse(line: bytes, place: str) -> Entry:
    try:
        stored = json.loads(line)
        if stored["format"] > FORMAT:
            raise InputError(f"{place}: a later release wrote this history. Upgrade mmm-pipeline.")
        return Entry(*(stored[name] for name in ("seen", "event", "id", "revision", "fields")))
    except (ValueError, KeyError, TypeError):
        raise DamagedFile(f"{place} is damaged.") from None
