"""The files in .mmm/alerts/: a mark for each refit under way, the alerts that wait, and those that are done."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from ..files import write_text
from ..locks import locked
from .message import Alert

_SHORTEST_PAUSE = timedelta(minutes=1)
_LONGEST_PAUSE = timedelta(days=1)


@dataclass(frozen=True)
class Outbox:
    state: Path

    @property
    def folder(self) -> Path:
        return self.state / "alerts"

    def sending_lock(self, seconds: float) -> FileLock:
        return FileLock(self.folder / "sending.lock", timeout=seconds)

    def mark(self, run_id: str) -> Path:
        return self.folder / f"{run_id}.running"

    def marked(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.running"))

    def add(self, key: str, alert: Alert) -> None:
        """Store the alert, unless one with this key waits or is done."""
        with locked(self.folder / "adding.lock", "Another process is storing an alert."):
            if not (self._file(key).exists() or self._file(key).with_suffix(".done").exists()):
                write_text(self._file(key), alert.model_dump_json())

    def waiting(self) -> dict[str, Alert]:
        """Return the alerts by key, oldest first."""
        found = {path.stem: _read(path) for path in self.folder.glob("*.json")}
        return dict(sorted(found.items(), key=lambda item: item[1].raised_at))

    def is_due(self, key: str, alert: Alert) -> bool:
        """The pause after an attempt is as long as the alert had waited by then, so it doubles."""
        tried = _modified(self._file(key))
        pause = min(max(tried - alert.raised_at, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        return datetime.now(UTC) >= tried + pause

    def note_attempt(self, key: str) -> None:
        self._file(key).touch()

    def finish(self, key: str) -> None:
        self._file(key).replace(self._file(key).with_suffix(".done"))

    def _file(self, key: str) -> Path:
        return self.folder / f"{key}.json"


def _read(path: Path) -> Alert:
    try:
        return Alert.model_validate_json(path.read_bytes())
    except ValidationError:
        reason = f"The alert .mmm/alerts/{path.name} was damaged. `mmm status` shows the project's state."
        name = path.parents[2].name
        return Alert(project=name, status="failed", run_id=None, reasons=(reason,), raised_at=_modified(path))


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)
