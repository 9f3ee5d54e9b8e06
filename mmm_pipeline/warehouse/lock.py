"""One writer at a time in a project."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..config import Project


@contextmanager
def project_lock(project: Project, on_wait: Callable[[str], None] | None = None) -> Iterator[None]:
    """Wait for any other run or release. The system frees the lock when its holder dies."""
    project.state.mkdir(exist_ok=True)
    lock = FileLock(project.state / "run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if on_wait:
            on_wait("Another run is in progress in this project. Waiting for it to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_locked(project: Project) -> bool:
    return is_held(project.state / "run.lock")


def is_held(path: Path) -> bool:
    """Whether a process holds this lock file. It needs only the right to read it."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False
