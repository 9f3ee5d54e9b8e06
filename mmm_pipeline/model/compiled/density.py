"""A PyMC model's log density as machine code, kept on disk by Numba.

nutpie's own route builds and links the graph in every process, which takes longer than all of a refit's
sampling. Here the graph is built inside a Numba overload, which runs only when Numba finds no cached code.
"""

import json
import logging
import threading
from collections.abc import Callable, Mapping
from math import prod
from typing import TYPE_CHECKING, Any, Self

import numba
import numpy as np
import scipy
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ...panel import Floats
from .code_cache import Signatures, cached_cfuncs
from .sources import IMPORTED, require_unchanged

if TYPE_CHECKING:
    import pymc as pm

type Builder = Callable[[], "pm.Model"]

_SLOTS = 5  # in the directory, for each array: its address and up to four sizes
_INNER: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_DOUBLES = types.CPointer(types.double)
# PyTensor's rewrites and settings are not safe in two threads at once.
_ONE_GRAPH = threading.RLock()
_BUILDERS: dict[str, Builder] = {}
LOADED: dict[str, tuple[Any, ...]] = {}


class Density:
    """A compiled model with its data, which it reads through a directory of addresses and shapes.

    `build` is called only if no code is kept under `key`, which must tell this graph from all others. `shapes`
    has the variables that a sampler moves, and `data` the values of the model's data and dimensions' lengths.
    """

    def __init__(
        self, build: Builder, key: object, shapes: Mapping[str, tuple[int, ...]], data: Mapping[str, Any]
    ) -> None:
        self.shapes, sizes = dict(shapes), [prod(shape) for shape in shapes.values()]
        self.size, self._ends = sum(sizes), np.cumsum(sizes)
        layout = {
            "starts": [0, *self._ends],
            "shapes": [length for shape in shapes.values() for length in shape],
        }
        given = {**data, **{name: np.array(values, "int64") for name, values in layout.items()}}
        self._arrays = {name: np.ascontiguousarray(given[name]) for name in sorted(given)}
        self.directory = np.zeros((len(self._arrays), _SLOTS), dtype="int64")
        for entry, array in zip(self.directory, self._arrays.values(), strict=True):
            entry[: 1 + array.ndim] = array.ctypes.data, *array.shape
        kinds = {name: (array.dtype.name, array.ndim) for name, array in self._arrays.items()}
        # A notebook may have imported these libraries before this package, and before they were upgraded.
        versions = [IMPORTED, *(library.__version__ for library in (numba, np, scipy))]
        self.function, self.copy = _callbacks(json.dumps([list(shapes), kinds, key, versions]), build)

    @classmethod
    def of(cls, build: Builder) -> Self:
        """Compile any model, or find its code by its graph. That takes PyMC's import, which a known key saves."""
        from .flatten import graph_digest, shared_arrays, value_shapes

        with _ONE_GRAPH:
            model = build()
            return cls(lambda: model, graph_digest(model), value_shapes(model), shared_arrays(model))

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """Return the log density and its gradient."""
        point, gradient, value = np.array(point, float), np.empty(len(point)), np.full(1, np.nan)
        pointers = (
            array.ctypes.data_as(self.function.ctypes.argtypes[1]) for array in (point, gradient, value)
        )
        self.function.ctypes(len(point), *pointers, self.directory.ctypes.data)
        return float(value[0]), gradient

    def split(self, points: Floats) -> dict[str, Floats]:
        """Return each variable's part of the points, which run along the last axis."""
        parts = zip(self.shapes.items(), np.split(points, self._ends[:-1], axis=-1), strict=True)
        return {name: part.reshape((*points.shape[:-1], *shape)) for (name, shape), part in parts}


def _callbacks(key: str, build: Builder) -> tuple[Any, ...]:
    """Return the two C functions that nutpie calls: the density with its gradient, and the copy of a draw."""
    entries = len(json.loads(key)[1])

    def density(size: int, point: Any, gradient: Any, value: Any, directory: Any) -> int:
        _keep_own_copies()  # type: ignore[call-arg]
        try:
            found, slope = _evaluate(
                key, carray(point, (size,)), carray(directory, (entries, _SLOTS), np.int64)
            )
            carray(value, ())[()] = found
            for i in range(size):
                gradient[i] = slope[i]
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
    if key not in LOADED:
        with _ONE_GRAPH:
            _BUILDERS[key] = build
            try:
                LOADED[key] = LOADED.get(key) or cached_cfuncs(key, signatures)
            finally:
                del _BUILDERS[key]
    return LOADED[key]


@intrinsic
def _keep_own_copies(_context):  # type: ignore[no-untyped-def]
    """Make the calling function use the copies of its parts that are linked into it.

    Otherwise the process that compiles it would call its first copies of them, which round differently, and so
    would draw differently from every later process. Numba has no public way to set the linkage.
    """

    def generate(context, *_):  # type: ignore[no-untyped-def]
        library = context.active_code_library
        optimise = library._optimize_final_module

        def optimise_and_hide() -> None:
            optimise()
            for function in library._final_module.functions:
                if function.linkage.name == "linkonce_odr":
                    function.linkage = "internal"

        library._optimize_final_module = optimise_and_hide
        return context.get_dummy_value()

    return types.none(), generate


def _evaluate(key: str, point: Any, directory: Any) -> Any:
    raise NotImplementedError("only compiled code calls this")


@overload(_evaluate, prefer_literal=True, jit_options=_INNER)
def _compile(key, point, directory):  # type: ignore[no-untyped-def]
    if not isinstance(key, types.Literal):  # Numba asks again without the key's value if the first try fails.
        return None
    require_unchanged()
    logging.getLogger(__name__).warning("Compiling the model. This takes up to a minute, and is done once.")
    from .flatten import density_function

    variables, kinds, *_ = json.loads(key.literal_value)
    graph = density_function(_BUILDERS[key.literal_value](), variables, kinds)
    function = numba.njit(graph.py_func, **_INNER)
    read = _reader(
        [types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C") for dtype, ndim in kinds.values()]
    )
    return lambda key, point, directory: function(point, *read(directory))


def _reader(kinds: list[Any]) -> Any:
    """Return a compiled function from the directory to the tuple of arrays that it lists."""

    def generate(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        arrays = []
        for entry, kind in enumerate(kinds):
            slots = range(entry * _SLOTS, entry * _SLOTS + 1 + kind.ndim)
            address, *shape = (builder.load(cgutils.gep(builder, start, slot)) for slot in slots)
            itemsize = context.get_abi_sizeof(context.get_data_type(kind.dtype))
            strides = [context.get_constant(types.intp, itemsize)]
            for size in reversed(shape[1:]):
                strides.insert(0, builder.mul(strides[0], size))
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(address, array.data.type)
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
            )
            arrays.append(array._getvalue())
        return context.make_tuple(builder, signature.return_type, arrays)

    return intrinsic(lambda _context, directory: (types.Tuple(kinds)(directory), generate))
