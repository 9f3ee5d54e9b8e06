"""Writes that a crash or a full disk cannot leave half done."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

STATE = ".mmm"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name to write a file or folder under, which becomes `path` if the block succeeds.

    The name is fixed, so that the next writer clears what a crash left. Callers hold a lock.
    """
    make_folder(path.parent)
    partial = path.with_name(f".{path.name}.partial")
    remove(partial)
    try:
        yield partial
        move_into_place(partial, path)
    finally:
        remove(partial)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def make_folder(folder: Path) -> None:
    """Make a folder if it is missing. A state folder holds logs, so it is told to keep itself out of Git."""
    folder.mkdir(parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    if folder.name == STATE and not (ignore.exists() and ignore.stat().st_size):
        ignore.write_text("*\n", encoding="utf-8")


def move_into_place(source: Path, target: Path) -> None:
    """Rename once the contents are on the disk, lest a power cut leave the name without them."""
    if not source.is_symlink():
        for path in (*source.rglob("*"), source):
            _flush(path)
    source.replace(target)
    _flush(target.parent)


def set_aside(path: Path, state: Path, *, leave: bool = False) -> Path | None:
    """Keep a damaged file or folder under the state folder, so that mending it loses nothing.

    With `leave`, the file also stays where it is, until its successor takes the name. None if it is missing.
    """
    if not path.exists():
        return None
    kept = damaged_folder(state) / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{path.name}"
    make_folder(kept.parent)
    (shutil.copy2 if leave else shutil.move)(path, kept)
    return kept


def damaged_folder(state: Path) -> Path:
    return state / "damaged"


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
