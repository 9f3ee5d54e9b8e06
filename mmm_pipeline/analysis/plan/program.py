"""The best spend on piecewise-linear curves of any shape, as a program for HiGHS.

Each cell's spend is a blend of its nodes. On a concave curve the best blend is of two neighbours. On an
S-shaped one it can bridge the flat foot and claim too much; few cells do so at once, and only they are then
held to one segment by integer variables.
"""

from collections.abc import Sequence

import numpy as np
from highspy import Highs, HighsVarType, SolutionStatus
from numpy.typing import ArrayLike

from ...panel import Floats
from .limits import Sum

_OVERCLAIM = 1e-7
_MAX_HELD_CELLS = 6
_MANY_BLENDS = 1500  # Past this an interior point is found sooner: the simplex method's time is quadratic.
_OPTIONS: dict[str, float | str] = {
    "output_flag": False,
    "mip_rel_gap": 1e-6,
    "mip_max_nodes": 200,
    "presolve": "off",
}


def maximise(
    nodes: Floats, curves: Floats, sums: Sequence[Sum], kept: Floats | None = None, *, relaxed: bool = False
) -> Floats | None:
    """The spend per cell that maximises the lowest of the `curves`' totals, or None if none is allowed.

    `nodes` is evenly spaced (node, cell) spend, `curves` is (curve, node, cell) value at that spend, and
    `kept` is one more curve, whose total must not be negative. A `relaxed` answer may rest on bridges.
    """
    free = np.flatnonzero(nodes[-1] > nodes[0])
    if not len(free):
        return nodes[0]
    stacked = curves if kept is None else np.concatenate([curves, kept[None]])
    # The solver's tolerances are absolute, so money and value are both brought near one.
    widths = nodes[-1, free] - nodes[0, free]
    rises = ((stacked - stacked[:, :1])[..., free] / widths).transpose(0, 2, 1)
    money, steepest = widths.mean(), np.abs(rises).max() or 1.0
    rises, sizes, along = rises / steepest, widths / money, np.linspace(0, 1, len(nodes))
    starts = stacked[:, 0].sum(axis=-1) / (steepest * money)
    starts[: len(curves)] -= starts[: len(curves)].min()

    weights = np.array([each.weights for each in sums])
    room = (np.array([each[2:] for each in sums]).T - weights @ nodes[0]) / money
    program, blends = _blends_and_total(rises[0].size), np.arange(rises[0].size).reshape(rises[0].shape)
    less_total = np.column_stack(
        [rises.reshape(len(rises), -1), -1.0 * (np.arange(len(rises)) < len(curves))]
    )
    _add_rows(program, np.arange(blends.size + 1), less_total, -starts, np.inf)
    _add_rows(program, blends.ravel(), np.kron(weights[:, free], along), *room)
    _add_rows(program, blends, np.ones(blends.shape), sizes, sizes)
    if (blend := _best_blend(program, rises, sizes, relaxed)) is None:
        return None
    spend = nodes[0].copy()
    spend[free] += money * blend @ along
    return np.clip(spend, nodes[0], nodes[-1])


def _best_blend(program: Highs, rises: Floats, sizes: Floats, relaxed: bool) -> Floats | None:
    """(cell, node) weights, which add up to each cell's size."""
    held: list[int] = []
    blend = _solve(program, rises[0].shape)
    while blend is not None and not relaxed and len(held) < _MAX_HELD_CELLS:
        excess = _overclaim(blend, rises)
        excess[held] = 0
        if excess.max() <= _OVERCLAIM:
            break
        held.append(cell := int(excess.argmax()))
        _hold_to_one_segment(program, np.arange(blend.size).reshape(blend.shape)[cell], sizes[cell])
        if (stricter := _solve(program, blend.shape)) is None:
            break
        blend = stricter
    return blend


def _overclaim(blend: Floats, rises: Floats) -> Floats:
    """(cell,): how much more the blend claims than its spend would bring."""
    positions, sizes = np.arange(blend.shape[1]), blend.sum(axis=1, keepdims=True)
    at = (blend @ positions)[:, None] / np.where(sizes > 0, sizes, 1)
    neighbours = sizes * np.maximum(1 - np.abs(positions - at), 0)
    return ((blend - neighbours) * rises).sum(axis=-1).max(axis=0)


def _blends_and_total(blends: int) -> Highs:
    """A program with no rows yet, which maximises its last variable: the lowest of the curves' totals."""
    program = Highs()
    for option in _OPTIONS.items():
        program.setOptionValue(*option)
    program.setOptionValue("solver", "ipm" if blends > _MANY_BLENDS else "choose")
    program.addVars(blends + 1, np.append(np.zeros(blends), -np.inf), np.full(blends + 1, np.inf))
    program.changeColCost(blends, -1.0)
    return program


def _hold_to_one_segment(program: Highs, blends: np.ndarray, size: float) -> None:
    """Add a switch for each of a cell's segments. One is on, and only its two ends have weight."""
    program.setOptionValue("solver", "choose")  # Some releases drop the integers under any other.
    nodes = len(blends)
    switches = program.getNumCol() + np.arange(nodes - 1)
    program.addVars(nodes - 1, np.zeros(nodes - 1), np.ones(nodes - 1))
    program.changeColsIntegrality(nodes - 1, switches, np.full(nodes - 1, HighsVarType.kInteger))
    ends = np.eye(nodes, nodes - 1) + np.eye(nodes, nodes - 1, -1)
    _add_rows(program, np.append(blends, switches), np.hstack([np.eye(nodes) / size, -ends]), -np.inf, 0)
    _add_rows(program, switches, np.ones((1, nodes - 1)), 1, 1)


def _add_rows(
    program: Highs, variables: np.ndarray, factors: Floats, low: ArrayLike, high: ArrayLike
) -> None:
    """Keep each row of `factors`, times the `variables` that they belong to, between `low` and `high`."""
    count, used = len(factors), factors != 0
    starts = np.cumsum(used.sum(axis=1)) - used.sum(axis=1)
    columns = np.broadcast_to(variables, factors.shape)[used]
    program.addRows(
        count, np.full(count, low), np.full(count, high), len(columns), starts, columns, factors[used]
    )


def _solve(program: Highs, shape: tuple[int, ...]) -> Floats | None:
    """The blends of the best solution found, if any is feasible."""
    program.run()
    if program.getInfo().primal_solution_status != SolutionStatus.kSolutionStatusFeasible:
        return None
    return np.array(program.getSolution().col_value[: np.prod(shape)]).reshape(shape)
