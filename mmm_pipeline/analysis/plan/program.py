"""The best spend on piecewise-linear curves of any shape, as a program for SciPy's HiGHS."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from ...panel import Floats
from .limits import Sum

_SMALL = 1e-9
_SEARCH = {"mip_rel_gap": 1e-6, "node_limit": 2000}


def maximise(nodes: Floats, curves: Floats, sums: Sequence[Sum], kept: Floats | None = None) -> Floats | None:
    """The spend per cell that maximises the lowest of the `curves`' totals, or None if none is allowed.

    `nodes` is (node, cell) spend, `curves` is (curve, node, cell) value at that spend, and `kept` is one
    more curve, whose total must not be negative. Each variable is the money on one segment of one cell.
    """
    free = np.flatnonzero(nodes[-1] > nodes[0])
    if not len(free):
        return nodes[0]
    widths = np.diff(nodes[:, free], axis=0).T
    money = widths.mean()
    stacked = curves if kept is None else np.concatenate([curves, kept[None]])
    slopes = np.diff(stacked[..., free], axis=1).transpose(0, 2, 1) / widths
    # The solver's tolerances are absolute, so money and value are both brought near one.
    steepest = np.abs(slopes).max() or 1.0
    slopes, widths = slopes / steepest, widths / money
    starts = stacked[:, 0].sum(axis=-1) / (steepest * money)
    starts[: len(curves)] -= starts[: len(curves)].min()

    weights = np.array([each.weights for each in sums])
    spent = weights @ nodes[0]
    rows = np.vstack([slopes.reshape(len(slopes), -1), np.repeat(weights[:, free], widths.shape[1], axis=1)])
    lowest_total = -(np.arange(len(rows)) < len(curves)).astype(float)
    constraint = LinearConstraint(
        sparse.csr_array(np.column_stack([rows, lowest_total])),
        np.concatenate([-starts, ([each.low for each in sums] - spent) / money]),
        np.concatenate([np.full(len(starts), np.inf), ([each.high for each in sums] - spent) / money]),
    )
    steeper = np.diff(slopes, axis=-1).max(axis=0) > _SMALL
    filled = _solve(constraint, widths, np.zeros_like(steeper))
    if filled is not None and _skips_ahead(filled, widths, steeper):
        filled = _solve(constraint, widths, steeper)
    if filled is None:
        return None
    spend = nodes[0].copy()
    spend[free] += money * filled.sum(axis=1)
    return np.clip(spend, nodes[0], nodes[-1])


def _skips_ahead(filled: Floats, widths: Floats, steeper: np.ndarray) -> bool:
    """Whether money went on the steep part of an S-shaped curve without paying for the flat part before it."""
    unfilled_before = np.cumsum(widths - filled, axis=1)[:, :-1]
    filled_after = np.cumsum(filled[:, ::-1], axis=1)[:, -2::-1]
    return bool((steeper & (np.minimum(unfilled_before, filled_after) > 1e-6 * widths[:, 1:])).any())


def _solve(constraint: LinearConstraint, widths: Floats, steeper: np.ndarray) -> Floats | None:
    """(cell, segment) money. Where a curve gets `steeper`, a switch opens what follows once the rest is full."""
    switches = int(steeper.sum())
    constraints = [constraint]
    if switches:
        padded = sparse.hstack([constraint.A, sparse.csr_array((constraint.A.shape[0], switches))])
        constraints = [LinearConstraint(padded, constraint.lb, constraint.ub), _in_order(widths, steeper)]
    result = milp(
        np.concatenate([np.zeros(widths.size), [-1], np.zeros(switches)]),
        constraints=constraints,
        integrality=np.arange(widths.size + 1 + switches) > widths.size,
        bounds=Bounds(
            np.concatenate([np.zeros(widths.size), [-np.inf], np.zeros(switches)]),
            np.concatenate([widths.ravel(), [np.inf], np.ones(switches)]),
        ),
        options=_SEARCH | {"presolve": bool(switches)},
    )
    return None if result.x is None else result.x[: widths.size].reshape(widths.shape)


def _in_order(widths: Floats, steeper: np.ndarray) -> LinearConstraint:
    switches, segments = int(steeper.sum()), widths.shape[1]
    rows = sparse.lil_array((2 * switches, widths.size + 1 + switches))
    switch = 0
    for cell in np.flatnonzero(steeper.any(axis=1)):
        edges = cell * segments + np.array([0, *(np.flatnonzero(steeper[cell]) + 1), segments])
        for before, after in pairwise(slice(*ends) for ends in pairwise(edges)):
            for row, run, sign in ((2 * switch, before, 1), (2 * switch + 1, after, -1)):
                rows[row, run] = sign / widths.ravel()[run].sum()
                rows[row, widths.size + 1 + switch] = -sign
            switch += 1
    return LinearConstraint(rows.tocsr(), lb=0)
