"""The best spend on piecewise-linear curves of any shape, as a program for HiGHS.

Each curve takes a weighted sum of one lane's cells, and fills its segments one after another. On a concave curve
the solver does that unasked. An S-shaped one is first replaced by its concave envelope, which can claim too
much. The few curves that do are then held to their true shape by integer variables.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from highspy import Highs, HighsVarType, ObjSense, SolutionStatus
from numpy.typing import ArrayLike, NDArray

from ...panel import Floats
from .region import Flights, Region

_OVERCLAIM = 1e-7
_NARROW = 1e-8  # of the mean width of a cell
_OPTIONS: dict[str, float | str] = {
    "output_flag": False,
    "mip_rel_gap": 0.0,
    "mip_max_nodes": 200,
    "presolve": "off",
}


class Curves(NamedTuple):
    """`forms` is (lane, term, period): the weights of the sums. `nodes` and `values` are (node, term, lane)."""

    forms: Floats
    nodes: Floats
    values: Floats


class Floor(NamedTuple):
    """Other `values` at the same nodes, plus `weights` times the cells, must come to `least` or more."""

    values: Floats
    weights: Floats
    least: float


def sums_of(forms: Floats, cells: Floats) -> Floats:
    """(term, lane): where on its curve each term is."""
    return np.einsum("ltp,pl->tl", forms, cells.reshape(forms.shape[2], -1))


@dataclass(frozen=True, eq=False)
class Program:
    """Maximises the total of the curves, plus the lowest of some planes: `offsets + planes @ cells`.

    most_held: how many curves may be held to their true shape.
    anchor: (term, lane). If given, each curve is replaced by a concave one that lies below it and touches it
        there. The answer then claims nothing that is not so, but is only the best nearby.
    gap: integers are settled once the answer is within this share of the curves' whole rise.
    """

    curves: Curves
    region: Region
    planes: Floats | None = None
    offsets: Floats = field(default_factory=lambda: np.zeros(1))
    floor: Floor | None = None
    most_held: int = 6
    anchor: Floats | None = None
    gap: float = 1e-7

    def solve(self) -> Floats | None:
        """Return the best cells, or None if none are allowed."""
        if not len(self._widths):
            return self.region.low if self.region.allow(self.region.low) else None
        held, found = np.zeros(len(self._widths), bool), None
        while (solution := self._run(held)) is not None:
            found, filled = solution
            excess = np.where(held, 0, self._overclaim(filled))
            worst = np.argsort(-excess)[: min((excess > _OVERCLAIM).sum(), self.most_held - held.sum())]
            if not len(worst):
                break
            held[worst] = True
        return found

    def _run(self, held: NDArray[np.bool_]) -> tuple[Floats, Floats] | None:
        """The cells, and how much of each (curve, segment) is filled."""
        low, high, money = self.region.low, self.region.high, self._money
        slopes = np.where(held[:, None], self._slopes, self._concave)
        solver = _Solver(self.gap * np.abs(slopes * self._widths).sum())
        cells = solver.variables((high - low) / money)
        segments = solver.variables(self._widths, slopes).reshape(slopes.shape)
        self._add_curves(solver, cells, segments)
        self._add_planes(solver, cells)
        if sums := self.region.sums:
            weights, ends = np.array([each.weights for each in sums]), np.array([each[2:4] for each in sums])
            solver.rows(cells, weights, *((ends.T - weights @ low) / money))
        if self.floor is not None:
            self._add_floor(solver, self.floor, cells, segments, held)
        for curve in np.flatnonzero(held):
            _fill_in_order(solver, segments[curve], self._widths[curve])
        on_air = [self._add_flights(solver, each, cells) for each in self.region.flights]
        if (values := solver.solution()) is None:
            return None
        spend = np.clip(low + money * values[cells], low, high)
        for each, switches in zip(self.region.flights, on_air, strict=True):
            spend[each.weights[values[switches] < 0.5].any(axis=0)] = 0
        return spend, values[segments]

    def _add_curves(self, solver: "_Solver", cells: np.ndarray, segments: np.ndarray) -> None:
        forms, nodes, _ = self.curves
        term, lane = np.nonzero(self._live)
        columns = np.hstack([cells.reshape(forms.shape[2], -1).T[lane], segments])
        start = (nodes[0] - sums_of(forms, self.region.low))[self._live] / self._money
        solver.rows(columns, np.hstack([forms[lane, term], -np.ones(segments.shape)]), start, start)

    def _add_planes(self, solver: "_Solver", cells: np.ndarray) -> None:
        if self.planes is None:
            return
        planes = self.planes / self._steepness
        solver.set_gains(cells, planes[0])
        if len(planes) > 1:
            starts = (self.offsets + self.planes @ self.region.low) / (self._steepness * self._money)
            shortfall = solver.variables(np.full(1, np.inf), -np.ones(1))
            factors = np.column_stack([planes - planes[0], np.ones(len(planes))])
            solver.rows(np.append(cells, shortfall), factors, starts[0] - starts, np.inf)

    def _add_floor(
        self, solver: "_Solver", floor: Floor, cells: np.ndarray, segments: np.ndarray, held: np.ndarray
    ) -> None:
        start = floor.values[0].sum() + floor.weights @ self.region.low
        own = self._slopes_of(floor.values)
        factors = np.append(
            floor.weights / self._steepness, np.where(held[:, None], own, self._made_concave(own))
        )
        least = (floor.least - start) / (self._steepness * self._money)
        solver.rows(np.append(cells, segments), factors[None], least, np.inf)

    def _add_flights(self, solver: "_Solver", flights: Flights, cells: np.ndarray) -> np.ndarray:
        """A switch for each week on air, and one for each start, as in a generator's minimum up time."""
        weeks, eye = len(flights.weights), np.eye(len(flights.weights))
        on_air = solver.switches(weeks)
        low, high = (flights.weights @ each / self._money for each in (self.region.low, self.region.high))
        columns = np.append(cells, on_air)
        solver.rows(columns, np.hstack([flights.weights, -eye * high]), -np.inf, -low)
        solver.rows(columns, np.hstack([flights.weights, -eye * flights.least / self._money]), -low, np.inf)
        starts = solver.variables((np.arange(weeks) <= weeks - flights.length).astype(float))
        columns, before = np.append(on_air, starts), np.arange(weeks) == 0
        solver.rows(columns, np.hstack([eye - np.eye(weeks, k=-1), -eye]), -np.inf, before * flights.running)
        lately = np.tri(weeks) - np.tri(weeks, k=-flights.length)
        solver.rows(columns, np.hstack([-eye, lately]), -np.inf, 0)
        return on_air

    def _overclaim(self, filled: Floats) -> Floats:
        """(curve,): how much more each one claims than it would bring."""
        before = self._widths.cumsum(axis=1) - self._widths
        in_order = np.clip(filled.sum(axis=1, keepdims=True) - before, 0, self._widths)
        return (filled * self._concave - in_order * self._slopes).sum(axis=1)

    # The solver's tolerances are absolute, so money and slopes are both brought near one.
    @cached_property
    def _money(self) -> float:
        widths = self.region.high - self.region.low
        return float(widths[widths > 0].mean()) if (widths > 0).any() else 1.0

    @cached_property
    def _steepness(self) -> float:
        _, nodes, values = self.curves
        rises = np.abs(np.diff(values, axis=0)).sum(axis=0)[self._live]
        return float(rises.sum() / (nodes[-1] - nodes[0])[self._live].sum()) or 1.0

    @cached_property
    def _live(self) -> NDArray[np.bool_]:
        return self.curves.nodes[-1] - self.curves.nodes[0] > _NARROW * self._money

    @cached_property
    def _widths(self) -> Floats:
        """(curve, segment), of the curves that have any width."""
        return np.diff(self.curves.nodes[:, self._live], axis=0).T / self._money

    @cached_property
    def _slopes(self) -> Floats:
        return self._slopes_of(self.curves.values)

    @cached_property
    def _concave(self) -> Floats:
        return self._made_concave(self._slopes)

    def _slopes_of(self, values: Floats) -> Floats:
        return np.diff(values[:, self._live], axis=0).T / (self._widths * self._money * self._steepness)

    def _made_concave(self, slopes: Floats) -> Floats:
        if self.anchor is None:
            return _envelope(slopes)
        return _minorant(slopes, (self.curves.nodes[1:-1] < self.anchor).sum(axis=0)[self._live])


def _envelope(slopes: Floats) -> Floats:
    """The slopes of the least concave curve above each, by the min-max formula of isotonic regression."""
    heights, node = np.pad(slopes.cumsum(axis=1), [(0, 0), (1, 0)]), np.arange(slopes.shape[1] + 1)
    runs = node - node[:, None]
    chords = np.where(runs > 0, (heights[:, None] - heights[..., None]) / np.maximum(runs, 1), -np.inf)
    steepest = np.maximum.accumulate(chords[..., ::-1], axis=2)[..., ::-1]
    return np.diagonal(np.minimum.accumulate(steepest, axis=1), 1, 1, 2)


def _minorant(slopes: Floats, segment: np.ndarray) -> Floats:
    """The slopes of a concave curve that lies below each, and touches it along the given segment."""
    side = np.arange(slopes.shape[1]) - segment[:, None]
    after = np.minimum.accumulate(np.where(side >= 0, slopes, np.inf), axis=1)
    before = np.maximum.accumulate(np.where(side <= 0, slopes, -np.inf)[:, ::-1], axis=1)[:, ::-1]
    return np.where(side >= 0, after, before)


def _fill_in_order(solver: "_Solver", segments: np.ndarray, widths: Floats) -> None:
    """A segment may be begun only once the one before it is full."""
    full, ones = solver.switches(len(segments) - 1), np.ones(len(segments) - 1)
    solver.rows(np.column_stack([segments[:-1], full]), np.column_stack([1 / widths[:-1], -ones]), 0, np.inf)
    solver.rows(np.column_stack([segments[1:], full]), np.column_stack([1 / widths[1:], -ones]), -np.inf, 0)


class _Solver:
    """HiGHS, fed with arrays. Every variable starts at zero."""

    def __init__(self, gap: float) -> None:
        self._highs = Highs()
        for option in (_OPTIONS | {"mip_abs_gap": gap}).items():
            self._highs.setOptionValue(*option)
        self._highs.changeObjectiveSense(ObjSense.kMaximize)

    def variables(self, most: Floats, gains: Floats | None = None) -> np.ndarray:
        added = self._highs.getNumCol() + np.arange(most.size)
        self._highs.addVars(most.size, np.zeros(most.size), most.ravel())
        if gains is not None:
            self.set_gains(added, gains.ravel())
        return added

    def set_gains(self, variables: np.ndarray, gains: Floats) -> None:
        self._highs.changeColsCost(len(variables), variables, gains)

    def switches(self, count: int) -> np.ndarray:
        added = self.variables(np.ones(count))
        self._highs.changeColsIntegrality(count, added, np.full(count, HighsVarType.kInteger))
        return added

    def rows(self, variables: np.ndarray, factors: Floats, low: ArrayLike, high: ArrayLike) -> None:
        """Keep each row of `factors`, times the `variables` that they belong to, between `low` and `high`."""
        count, used = len(factors), factors != 0
        starts = np.cumsum(used.sum(axis=1)) - used.sum(axis=1)
        columns = np.broadcast_to(variables, factors.shape)[used]
        lows, highs = (np.full(count, each, float) for each in (low, high))
        self._highs.addRows(count, lows, highs, len(columns), starts, columns, factors[used])

    def solution(self) -> Floats | None:
        """The best that was found, if any is feasible."""
        self._highs.run()
        if self._highs.getInfo().primal_solution_status != SolutionStatus.kSolutionStatusFeasible:
            return None
        return np.array(self._highs.getSolution().col_value)
