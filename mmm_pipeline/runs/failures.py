"""The last refit that ended in an error. It left no run folder to say so."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ..config import Project
from ..errors import DamagedFile, InputError
from ..files import write_text
from .stored import Stored, read_stored


class Failure(Stored):
    failed_at: datetime
    bad_input: bool
    reason: str


def record_failure(project: Project, error: Exception) -> None:
    """Call with the project's lock held."""
    bad_input = isinstance(error, InputError)
    reason = str(error) if bad_input else f"{type(error).__name__}: {error}"
    failure = Failure(
        failed_at=datetime.now(UTC),
        bad_input=bad_input,
        reason=reason.encode(errors="backslashreplace").decode(),
    )
    with suppress(OSError):  # The error may be a full disk.
        write_text(_path(project), failure.model_dump_json())


def last_failure(project: Project) -> Failure | None:
    path = _path(project)
    if not path.exists():
        return None
    try:
        return read_stored(Failure, path.read_bytes(), str(path))
    except DamagedFile:
        written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        return Failure(
            failed_at=written, bad_input=False, reason=f"The cause is lost: {path} is damaged. Run again."
        )


def _path(project: Project) -> Path:
    return project.state / "failure.json"
