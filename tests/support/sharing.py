"""Costly fixtures, built once for all workers."""

import os
import pickle

from filelock import FileLock


def made_once(base, name, make):
    """Return what `make` builds in a new folder of this name. `base` is the worker's own temporary folder."""
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    note = base / f"{name}.pickle"
    with FileLock(base / f"{name}.lock"):
        if not note.exists():
            note.write_bytes(pickle.dumps(make(base / name)))
    return pickle.loads(note.read_bytes())
