"""A PyMC model's log density and gradient, as one function of a flat point and of the model's data."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any
from unittest.mock import patch

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytensor.xtensor  # It registers the rewrite "lower_xtensor", and cannot once that has been asked for.
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, graph_replace, rewrite_graph
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import graph_inputs
from pytensor.link.numba.dispatch import basic
from pytensor.tensor.shape import SpecifyShape

_PARTS: dict[object, Any] = {}


def shared_arrays(model: pm.Model) -> dict[str, Any]:
    """Return the values of the model's data and of the lengths of its dimensions."""
    return {name: variable.get_value(borrow=True) for name, variable in _shared([model.logp()]).items()}


def value_shapes(model: pm.Model) -> dict[str, tuple[int, ...]]:
    """Return the shape of each variable that a sampler moves."""
    shapes = model.eval_rv_shapes()
    return {variable.name: tuple(map(int, shapes[variable.name])) for variable in model.value_vars}


def graph_digest(model: pm.Model) -> str:
    """Return a hash of the density's operations and constants. The data's values and sizes do not change it."""
    density = model.logp()
    digest = hashlib.sha256(str(pytensor.dprint(density, print_type=True, file="str")).encode())
    for variable in graph_inputs([density]):
        if isinstance(variable, Constant):
            digest.update(variable.data.tobytes() if isinstance(variable.data, np.ndarray) else b"")
    return digest.hexdigest()


def density_function(model: pm.Model, variables: Iterable[str], arrays: Mapping[str, Any]) -> Any:
    """Return a Numba function from a point, and the `arrays` in order, to the density and its gradient.

    The point holds the `variables` in order. `arrays` has their joined shapes under "shapes" and their places
    under "starts", and a scalar as a vector of one.
    """
    # Each observed variable gets a copy of what it depends on. Unless they are merged, so does the gradient.
    density: Any = rewrite_graph(model.logp(), include=("lower_xtensor",), custom_rewrite=MergeOptimizer())
    by_name = {variable.name: variable for variable in graph_inputs([density])}
    values: list[Any] = [by_name[name] for name in variables]
    slopes: Any = pt.grad(density, values)
    outputs: Any = [density, pt.concatenate([slope.ravel() for slope in slopes])]

    point = pt.dvector("point")
    inputs = {
        name: pt.tensor(name, dtype=dtype, shape=(None,) * ndim) for name, (dtype, ndim) in arrays.items()
    }
    replacements, axis = {}, 0
    for i, value in enumerate(values):
        part = point[inputs["starts"][i] : inputs["starts"][i + 1]]
        shape = [inputs["shapes"][axis + own] for own in range(value.ndim)]
        replacements[value] = value.type.filter_variable(part if value.ndim == 1 else part.reshape(shape))
        axis += value.ndim
    for name, variable in _shared(outputs).items():
        if variable.ndim:
            inputs[name] = variable.type(name=name)
        replacements[variable] = inputs[name] if variable.ndim else inputs[name][0]

    mode = pytensor.compile.get_mode("NUMBA").including(
        "local_remove_all_assert", "local_remove_check_parameter"
    )
    outputs = graph_replace(outputs, replacements)
    # PyTensor's own cache of the parts has neither a checksum nor a lock, so they are kept in memory.
    with (
        pytensor.config.change_flags(numba__cache=False),
        patch.object(basic, "numba_funcify_ensure_cache", _part),
    ):
        return pytensor.function(
            [point, *inputs.values()], outputs, mode=mode, on_unused_input="ignore"
        ).vm.jit_fn


def _part(op: Any, node: Any = None, **context: Any) -> tuple[Any, str | None]:
    """Return an operation's function. Equal operations share one, which saves hundreds of small compiles."""
    if isinstance(op, SpecifyShape):  # Its error message alone would take seconds to compile.
        return _unchecked, None
    function, key = basic.numba_funcify_and_cache_key(op, node=node, **context)
    if key and node:
        types = tuple(variable.type for variable in (*node.inputs, *node.outputs))
        function = _PARTS.setdefault((key, types), function)
    return function, key


@basic.numba_njit
def _unchecked(array: Any, *_shape: Any) -> Any:
    return array


def _shared(outputs: list[Any]) -> dict[str, Any]:
    return {str(found.name): found for found in graph_inputs(outputs) if isinstance(found, SharedVariable)}
