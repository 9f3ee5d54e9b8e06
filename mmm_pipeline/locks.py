"""Locks between processes. The system frees one when its holder dies, and whoever waits says what for."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import Notify, warn
from .files import make_folder

_SILENT_SECONDS = 1


@contextmanager
def locked(path: Path, holder: str, notify: Notify | None = None) -> Iterator[None]:
    """Hold the lock file `path`. A thread that holds it already may take it again.

    `holder` is a sentence that says what is being waited for. It goes to `notify`, or else to the log.
    """
    make_folder(path.parent)
    lock = FileLock(path, is_singleton=True)
    try:
        lock.acquire(timeout=_SILENT_SECONDS)
    except Timeout:
        (notify or warn)(f"{holder} Waiting for it to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    """Whether a process holds this lock file. It needs only the right to read it."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False
