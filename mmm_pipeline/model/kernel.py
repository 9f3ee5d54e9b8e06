"""The model's log density as machine code, kept on disk by Numba.

nutpie's own route builds and links the graph in every process, which takes longer than all of a refit's
sampling. Here the graph is built inside a Numba overload, which runs only when Numba finds no cached code.
"""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

import numba
import numpy as np
import scipy
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ..panel import Floats
from .batches import reuse_memory
from .code_cache import Signatures, cached_cfuncs
from .parameters import Structure
from .schema import INTEGERS, shapes
from .sources import IMPORTED, require_unchanged

_SLOTS = 5  # in the directory, for each array: its address and up to four sizes
_INNER: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_DOUBLES = types.CPointer(types.double)


class Density:
    """The compiled model with its data, which it reads through a directory of addresses and shapes."""

    def __init__(self, structure: Structure, data: Mapping[str, Any]) -> None:
        self.function, self.copy = callbacks(structure)
        reuse_memory()
        self._arrays = []
        self.directory = np.zeros((len(shapes(structure)), _SLOTS), dtype="int64")
        for entry, (name, shape) in zip(self.directory, shapes(structure).items(), strict=True):
            array = np.ascontiguousarray(data[name], dtype="int64" if name in INTEGERS else "float64")
            if any(size not in (None, given) for size, given in zip(shape, array.shape, strict=True)):
                raise ValueError(f"{name} has shape {array.shape}, not {shape}")
            entry[: 1 + array.ndim] = array.ctypes.data, *array.shape
            self._arrays.append(array)

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """The log density, up to a constant, and its gradient."""
        point, gradient, value = np.array(point, float), np.empty(len(point)), np.full(1, np.nan)
        pointers = map(np.ctypeslib.as_ctypes, (point, gradient, value))
        self.function.ctypes(len(point), *pointers, self.directory.ctypes.data)
        return float(value[0]), gradient


@cache
def callbacks(structure: Structure) -> tuple[Any, ...]:
    """The two C functions that nutpie calls: the density with its gradient, and the copy of a draw."""
    # A notebook may have imported these libraries before this package, and before they were upgraded.
    loaded = [library.__version__ for library in (numba, np, scipy)]
    key = json.dumps([asdict(structure), IMPORTED, loaded])
    entries = len(shapes(structure))

    def density(size: int, point: Any, gradient: Any, value: Any, directory: Any) -> int:
        try:
            found, slope = _evaluate(
                key, carray(point, (size,)), carray(directory, (entries, _SLOTS), np.int64)
            )
            carray(value, ())[()] = found
            carray(gradient, (size,))[:] = slope
        except Exception:
            return 1
        # nutpie takes a positive code as a divergence, and goes on.
        return 0 if np.isfinite(value[0] + slope.sum()) else 3

    def copy(size: int, _size: int, point: Any, draw: Any, _directory: Any) -> int:
        for i in range(size):
            draw[i] = point[i]
        return 0

    size, data = types.uint64, types.voidptr
    signatures: Signatures = {
        density: types.int64(size, _DOUBLES, _DOUBLES, _DOUBLES, data),
        copy: types.int64(size, size, _DOUBLES, _DOUBLES, data),
    }
    return cached_cfuncs(key, signatures)


def _evaluate(key: str, point: Any, directory: Any) -> Any:
    raise NotImplementedError("only compiled code calls this")


@overload(_evaluate, prefer_literal=True, jit_options=_INNER)
def _compile(key, point, directory):  # type: ignore[no-untyped-def]
    require_unchanged()
    logging.getLogger(__name__).warning("Compiling the model. This takes about a minute, and is done once.")
    import pytensor

    from .graph import density_function

    structure = Structure(**json.loads(key.literal_value)[0])
    # PyTensor's own cache of the parts has neither a checksum nor a lock.
    with pytensor.config.change_flags(numba__cache=False):
        function = numba.njit(density_function(structure).py_func, **_INNER)
    read = _reader(structure)
    return lambda key, point, directory: function(point, *read(directory))


def _reader(structure: Structure) -> Any:
    """A compiled function from the directory to the tuple of arrays that it lists."""
    kinds = [
        types.Array(types.int64 if name in INTEGERS else types.float64, len(shape), "C")
        for name, shape in shapes(structure).items()
    ]

    def generate(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        arrays = []
        for entry, kind in enumerate(kinds):
            slots = range(entry * _SLOTS, entry * _SLOTS + 1 + kind.ndim)
            address, *shape = (builder.load(cgutils.gep(builder, start, slot)) for slot in slots)
            strides = [context.get_constant(types.intp, 8)]
            for size in reversed(shape[1:]):
                strides.insert(0, builder.mul(strides[0], size))
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(address, array.data.type)
            context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=8, meminfo=None)
            arrays.append(array._getvalue())
        return context.make_tuple(builder, signature.return_type, arrays)

    return intrinsic(lambda _context, directory: (types.Tuple(kinds)(directory), generate))
