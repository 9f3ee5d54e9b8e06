"""Linear interpolation in a table, with its slope, as one PyTensor operation that compiles once for all priors."""

from inspect import unwrap
from typing import Any

import numpy as np
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key


@numba_njit
def _interpolate(position: Any, table: Any) -> Any:
    value, slope = np.empty(len(position)), np.empty(len(position))
    for row in range(len(position)):
        left = int(min(position[row], table.shape[1] - 2)) if position[row] > 0 else 0
        slope[row] = table[row, left + 1] - table[row, left]
        value[row] = table[row, left] + slope[row] * (position[row] - left)
    return value, slope


class Interpolation(Op):
    """Reads each row of a table at a fractional column, and carries the outer stretches on past its ends."""

    __props__ = ()
    default_output = 0

    def make_node(self, *position_and_table: Any) -> Apply:
        vector = position_and_table[0].type
        return Apply(self, position_and_table, [vector(), vector()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = unwrap(_interpolate)(*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, False], [False, False]]

    def pullback(self, inputs: Any, outputs: Any, slopes: Any) -> list[Any]:
        return [slopes[0] * outputs[1], DisconnectedType()()]


register_funcify_and_cache_key(Interpolation)(lambda op, **_: (_interpolate, None))
