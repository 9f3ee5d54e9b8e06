"""The best spend on piecewise-linear curves of any shape, as a program for SciPy's HiGHS.

Each cell's spend is a blend of its nodes. On a concave curve the best blend is of two neighbours. On an
S-shaped one it can bridge the flat foot and claim too much; few cells do so at once, and only they are then
held to one segment by integer variables.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from ...panel import Floats
from .limits import Sum

_OVERCLAIM = 1e-7
_MAX_HELD_CELLS = 6
_SEARCH = {"mip_rel_gap": 1e-6, "node_limit": 200, "presolve": False}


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
    rows = sparse.vstack(
        [
            sparse.csr_array(rises.reshape(len(rises), -1)),
            sparse.kron(sparse.csr_array(weights[:, free]), along[None]),
            sparse.kron(sparse.eye_array(len(free)), np.ones((1, len(nodes)))),
        ]
    )
    lowest_total = -(np.arange(rows.shape[0]) < len(curves)).astype(float)
    constraint = LinearConstraint(
        sparse.hstack([rows, lowest_total[:, None]]),
        np.concatenate([-starts, room[0], sizes]),
        np.concatenate([np.full(len(starts), np.inf), room[1], sizes]),
    )
    if (blend := _best_blend(constraint, rises, sizes, relaxed)) is None:
        return None
    spend = nodes[0].copy()
    spend[free] += money * blend @ along
    return np.clip(spend, nodes[0], nodes[-1])


def _best_blend(constraint: LinearConstraint, rises: Floats, sizes: Floats, relaxed: bool) -> Floats | None:
    """(cell, node) weights, which add up to each cell's size."""
    held: list[int] = []
    blend = _solve(constraint, sizes, held)
    while blend is not None and not relaxed and len(held) < _MAX_HELD_CELLS:
        excess = _overclaim(blend, rises)
        excess[held] = 0
        if excess.max() <= _OVERCLAIM:
            break
        held.append(int(excess.argmax()))
        if (stricter := _solve(constraint, sizes, held)) is None:
            break
        blend = stricter
    return blend


def _overclaim(blend: Floats, rises: Floats) -> Floats:
    """(cell,): how much more the blend claims than its spend would bring."""
    positions, sizes = np.arange(blend.shape[1]), blend.sum(axis=1, keepdims=True)
    at = (blend @ positions)[:, None] / np.where(sizes > 0, sizes, 1)
    neighbours = sizes * np.maximum(1 - np.abs(positions - at), 0)
    return ((blend - neighbours) * rises).sum(axis=-1).max(axis=0)


def _solve(constraint: LinearConstraint, sizes: Floats, held: list[int]) -> Floats | None:
    """The variables are the blends, the lowest total, and a switch for each segment of each `held` cell."""
    blends = constraint.A.shape[1] - 1
    nodes = blends // len(sizes)
    switches = len(held) * (nodes - 1)
    padded = sparse.hstack([constraint.A, sparse.csr_array((constraint.A.shape[0], switches))])
    constraints = [LinearConstraint(padded, constraint.lb, constraint.ub)]
    if held:
        constraints += _on_one_segment(sizes, held, nodes)
    position = np.arange(blends + 1 + switches)
    result = milp(
        -(position == blends).astype(float),
        constraints=constraints,
        integrality=position > blends,
        bounds=Bounds(np.where(position == blends, -np.inf, 0), np.where(position > blends, 1, np.inf)),
        options=dict(_SEARCH),
    )
    return None if result.x is None else result.x[:blends].reshape(len(sizes), nodes)


def _on_one_segment(sizes: Floats, held: list[int], nodes: int) -> list[LinearConstraint]:
    """One switch of each held cell is on, and only the two ends of its segment have weight."""
    each = sparse.eye_array(len(held))
    own = sparse.kron(sparse.diags_array(1 / sizes).tocsr()[held], sparse.eye_array(nodes))
    ends = sparse.kron(each, np.eye(nodes, nodes - 1) + np.eye(nodes, nodes - 1, -1))
    one_on = [sparse.csr_array((len(held), own.shape[1] + 1)), sparse.kron(each, np.ones((1, nodes - 1)))]
    return [
        LinearConstraint(sparse.hstack([own, sparse.csr_array((own.shape[0], 1)), -ends]), ub=0),
        LinearConstraint(sparse.hstack(one_on), 1, 1),
    ]
