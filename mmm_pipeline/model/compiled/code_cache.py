"""Numba's cache of compiled functions, made safe against damage and against two writers.

Numba runs whatever its files hold, and shares one index among all versions of a function. Here each version
has files of its own with a checksum, so that a whole one is read with no lock, and any other is made again.
"""

import hashlib
import logging
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target

from ...files import write_text
from ...locks import locked
from .sources import require_unchanged

type Signatures = Mapping[Callable[..., int], Any]


def cached_cfuncs(key: str, signatures: Signatures) -> tuple[Any, ...]:
    """The functions as C callbacks. `key` names all that their code depends on."""
    machine = sys.implementation.cache_tag, cpu_target.target_context.codegen().magic_tuple()
    name = hashlib.sha256(repr((key, machine)).encode()).hexdigest()[:20]
    for function in signatures:
        function.__qualname__ = f"{name}.{function.__name__}"  # Numba names its files after this.
    try:
        folder = Path(FunctionCache(next(iter(signatures))).cache_path)
    except RuntimeError:
        logging.getLogger(__name__).warning(
            "There is nowhere to keep the compiled model. Set NUMBA_CACHE_DIR to a folder that can be written."
        )
        return _cfuncs(signatures, cache=False)
    if not _is_whole(folder, name):
        with locked(folder / f"{name}.lock", "Another process is compiling the same model."):
            if not _is_whole(folder, name):
                return _compile_afresh(folder, name, signatures)
    return _cfuncs(signatures, cache=True)


def _compile_afresh(folder: Path, name: str, signatures: Signatures) -> tuple[Any, ...]:
    require_unchanged()
    for path in _files(folder, name):
        path.unlink()
    compiled = _cfuncs(signatures, cache=True)
    require_unchanged()  # Code without its checksum is never used.
    write_text(folder / f"{name}.sha256", _checksum(folder, name))
    return compiled


def _cfuncs(signatures: Signatures, *, cache: bool) -> tuple[Any, ...]:
    return tuple(numba.cfunc(signature, cache=cache)(function) for function, signature in signatures.items())


def _files(folder: Path, name: str) -> list[Path]:
    return sorted(folder.glob(f"*.{name}.*.nb[ci]"))


def _checksum(folder: Path, name: str) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in _files(folder, name))).hexdigest()


def _is_whole(folder: Path, name: str) -> bool:
    try:
        return (folder / f"{name}.sha256").read_bytes() == _checksum(folder, name).encode()
    except FileNotFoundError:
        return False
