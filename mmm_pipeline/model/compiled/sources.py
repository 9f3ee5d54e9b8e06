"""What the compiled model is made from, as it was when this process imported it.

The package may be upgraded under a live worker or notebook, whose code then differs from that on the disk.
"""

import hashlib
from importlib.metadata import version
from pathlib import Path

from ...errors import InputError

_FILES = ("baseline.py", "curves.py", "graph.py", "marginal.py", "terms.py", "compiled/*.py")
_LIBRARIES = ("numba", "numpy", "pymc", "pymc-marketing", "pytensor", "rocket-fft", "scipy")


def installed() -> str:
    """Return a digest of the graph's files and of the libraries' versions, as they are on the disk now."""
    paths = sorted(path for pattern in _FILES for path in Path(__file__).parents[1].glob(pattern))
    sources = b"".join(path.read_bytes() for path in paths)
    return hashlib.sha256(sources + repr([version(name) for name in _LIBRARIES]).encode()).hexdigest()


IMPORTED = installed()


def require_unchanged() -> None:
    """The graph is imported only to compile it, so after an upgrade it would mix new code with old."""
    if installed() != IMPORTED:
        raise InputError(
            "mmm-pipeline, or a library that it compiles with, has changed since this process imported it. "
            "Restart the worker, notebook or `mmm ui`, and try again."
        )
