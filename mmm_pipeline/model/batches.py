"""Works through many draws in batches that fit the processor's cache, on all its cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from .cells import Cells

_CELLS_AT_ONCE = 200_000  # times draws


def reuse_memory() -> None:
    """Once it has freed a block this large, glibc keeps smaller ones for reuse, and does not fault them in again."""
    np.empty(30 * 2**20, np.uint8)


def in_batches[T](work: Callable[[slice], T], draws: int, cells: int) -> list[T]:
    """`work` on each batch of draws, in order. NumPy lets go of the interpreter, so threads are enough."""
    reuse_memory()
    step = max(_CELLS_AT_ONCE // cells, 1)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, (slice(start, start + step) for start in range(0, draws, step))))


def unfolded(cells: Cells) -> Cells:
    """With a copy of the exposure for each lag, which BLAS can multiply, in place of a view of one series."""
    return replace(cells, exposure=np.ascontiguousarray(cells.exposure.mT).mT)
