"""The orthonormal DCT-II along the last axis, as a PyTensor operation. rocket-fft lets Numba call SciPy's."""

from inspect import unwrap
from typing import Any

import scipy.fft
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from .response import Array


@numba_njit
def _transform(values: Any, kind: int) -> Any:
    return scipy.fft.dct(values, kind, norm="ortho")


class CosineTransform(Op):
    """Type 3 is the inverse of type 2, and so its transpose."""

    __props__ = ("kind",)

    def __init__(self, kind: int = 2) -> None:
        self.kind = kind

    def make_node(self, *values: Array) -> Apply:
        return Apply(self, values, [values[0].type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = unwrap(_transform)(*inputs, self.kind)

    def pullback(self, inputs: Any, outputs: Any, slopes: Any) -> list[Array]:
        return [CosineTransform(5 - self.kind)(*slopes)]


@register_funcify_and_cache_key(CosineTransform)
def _compiled(op: CosineTransform, **_: Any) -> tuple[Any, None]:
    kind = op.kind

    def transform(values: Any) -> Any:
        return _transform(values, kind)

    return numba_njit(transform), None
