"""`spectrum.Basis.transform` as a PyTensor operation. rocket-fft lets Numba call SciPy's DCT."""

from inspect import unwrap
from typing import Any

import numpy as np
import scipy.fft
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key


@numba_njit
def _transform(values: Any, basis: Any, kind: int) -> Any:
    if not basis.size:
        return scipy.fft.dct(values, kind, norm="ortho")
    rows, matrix = np.ascontiguousarray(values), np.ascontiguousarray(basis)
    return rows @ matrix.T if kind == 2 else rows @ matrix


class CosineTransform(Op):
    """Of (geo, week) values and the basis's matrix. Type 3 is the transpose of type 2."""

    __props__ = ("kind",)

    def __init__(self, kind: int = 2) -> None:
        self.kind = kind

    def make_node(self, *values: Any) -> Apply:
        return Apply(self, values, [values[0].type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = unwrap(_transform)(*inputs, self.kind)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [False]]

    def pullback(self, inputs: Any, outputs: Any, slopes: Any) -> list[Any]:
        return [CosineTransform(5 - self.kind)(*slopes, inputs[1]), DisconnectedType()()]


@register_funcify_and_cache_key(CosineTransform)
def _compiled(op: CosineTransform, **_: Any) -> tuple[Any, None]:
    kind = op.kind

    def transform(values: Any, basis: Any) -> Any:
        return _transform(values, basis, kind)

    return numba_njit(transform), None
