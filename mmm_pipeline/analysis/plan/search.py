"""Finds the best spend for a goal: globally on a coarse grid, then on finer ones around the answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...errors import InputError
from ...panel import Floats
from .limits import Limits, Sum, amount
from .program import maximise
from .surface import Surface

_SEGMENTS = (48, 16, 16, 16, 16)
_SEGMENTS_OF_MANY_CELLS = (12, 12, 12, 12)
_MANY_CELLS = 60
_ZOOM = 2  # the next grid spans this many of the last one's segments on each side
_MAX_CUTS = 12  # on each grid


@dataclass(frozen=True, eq=False)
class Goal:
    """The expected gain in outcome over `reference`, less `price` for each unit of money spent.

    caution: the weight moved from the mean of all draws to the mean of the worst `tail` of them.
    noise_guard: a cell goes all the way to a limit only if it is better by this many Monte Carlo errors.
    min_roas: the least expected return on the whole plan, over the outcome per cell `without_spend`.
    """

    surface: Surface
    limits: Limits
    reference: Floats
    price: float = 0.0
    caution: float = 0.0
    tail: float = 0.1
    noise_guard: float = 0.0
    min_roas: float | None = None
    without_spend: Floats | float = 0.0

    def gain(self, spend: Floats) -> Floats:
        """(draw,)."""
        return self.surface.total(spend) - self._at_reference - self.price * (spend - self.reference).sum()

    def series(self, spend: Floats) -> Floats:
        """The draws' mean curves, under the weights that the goal gives them at this spend."""
        if not self.caution:
            return self._mean
        worst = np.argsort(self.gain(spend), kind="stable")[: max(round(self.tail * self.surface.draws), 1)]
        in_tail = np.bincount(worst, minlength=self.surface.draws) / len(worst)
        return (1 - self.caution) * self._mean + self.caution * self.surface.average(in_tail)

    def values(self, series: Floats, spend: Floats) -> Floats:
        """(..., point, cell): each cell's part of the goal."""
        moved = spend - self.reference
        gain = self.surface.curve(series, spend) - self.surface.curve(series, self.reference[None])
        return gain - self.price * moved - self._friction * moved**2

    def surplus(self, spend: Floats) -> Floats | None:
        """(point, cell): the expected outcome beyond what `min_roas` asks of this spend."""
        if self.min_roas is None:
            return None
        return self.surface.curve(self._mean, spend) - self.without_spend - self.min_roas * spend

    def meets_target(self, spend: Floats) -> bool:
        surplus = self.surplus(spend[None])
        return surplus is None or bool(surplus.sum() >= -1e-6 * (self.min_roas or 0) * spend.sum())

    def value(self, spend: Floats) -> float:
        return (
            float(self.values(self.series(spend), spend[None]).sum()) if self.meets_target(spend) else -np.inf
        )

    @cached_property
    def _mean(self) -> Floats:
        return self.surface.coefficients.mean(axis=0)

    @cached_property
    def _at_reference(self) -> Floats:
        return self.surface.total(self.reference)

    @cached_property
    def _friction(self) -> Floats:
        # Flat curves turn a tiny difference in slope into a full move, so a move pays for that noise.
        low, high = search_range(self.limits)
        width = np.where(high > low, high - low, np.inf)
        slope = (self.surface.by_cell(high) - self.surface.by_cell(low)) / width
        error = slope.std(axis=0) / np.sqrt(self.surface.effective_draws)
        room = width / 2 + np.abs((low + high) / 2 - self.reference)
        return self.noise_guard * error / (2 * room)


def search_range(limits: Limits) -> tuple[Floats, Floats]:
    """No cell can take more than the budget leaves it, whatever its own limit."""
    return limits.low, np.minimum(limits.high, limits.low + max(limits.budget.high - limits.low.sum(), 0))


def best_spend(goal: Goal, grids: int | None = None) -> Floats:
    """Never worse than the goal's reference. Fewer `grids` give a coarser answer sooner."""
    best, cuts = goal.reference, [replace(goal, caution=0).series(goal.reference)]
    low, high = search_range(goal.limits)
    for segments in _grids(goal.limits)[:grids]:
        nodes = np.linspace(low, high, segments + 1)
        tried = list(_add_cuts(goal, nodes, cuts)) if goal.caution else []
        spend = maximise(nodes, goal.values(np.array(cuts), nodes), goal.limits.sums, goal.surplus(nodes))
        if spend is None:
            break
        best = max([best, spend, *tried], key=goal.value)
        low, high = _around(best if goal.caution else spend, nodes, goal.limits)
    return best


def _add_cuts(goal: Goal, nodes: Floats, cuts: list[Floats]) -> Iterator[Floats]:
    """Cutting planes: a cautious goal is the lowest of many weighted means, and each trial finds one more."""
    for _ in range(_MAX_CUTS):
        spend = maximise(nodes, goal.values(np.array(cuts), nodes), goal.limits.sums, relaxed=True)
        if spend is None:
            return
        yield spend
        series = goal.series(spend)
        if any(np.array_equal(series, cut) for cut in cuts):
            return
        cuts.append(series)


def current_mix(limits: Limits, total: float | None = None) -> Floats:
    """The allowed plan nearest to the current one, with changes shared in proportion to spend."""
    if total is not None:
        limits = replace(limits, budget=limits.budget._replace(low=total, high=total))
    unchanged = np.clip(limits.by_channel(limits.current), *limits.channel_ends).sum()
    spend = limits.pro_rata(np.clip(unchanged, limits.budget.low, limits.budget.high))
    if limits.allow(spend):
        return spend
    low, high = search_range(limits)
    size = np.where(limits.current > 0, limits.current, np.maximum(high, 1e-300))
    for segments in _grids(limits):
        nodes = np.linspace(low, high, segments + 1)
        found = maximise(nodes, -((nodes - limits.current) ** 2 / size)[None], limits.sums)
        if found is None or not limits.allow(found):
            raise InputError(_conflict(limits))
        spend = found
        low, high = _around(spend, nodes, limits)
    return spend


def _grids(limits: Limits) -> tuple[int, ...]:
    return _SEGMENTS if len(limits.low) <= _MANY_CELLS else _SEGMENTS_OF_MANY_CELLS


def _around(spend: Floats, nodes: Floats, limits: Limits) -> tuple[Floats, Floats]:
    low, high = search_range(limits)
    reach = _ZOOM * (nodes[1] - nodes[0])
    return np.maximum(spend - reach, low), np.minimum(spend + reach, high)


def _conflict(limits: Limits) -> str:
    nodes = np.array([limits.low, limits.high])
    sums = [Sum("any total", limits.budget.weights), *limits.groups, *limits.channel_sums]
    least, most = (maximise(nodes, sign * nodes[None], sums) for sign in (-1, 1))
    names = ", ".join(group.name for group in limits.groups)
    if least is None or most is None:
        return f"plan.groups: no plan meets all of these at once: {names}. Ease one of them."
    gap = max(least.sum() - limits.budget.high, limits.budget.low - most.sum())
    return (
        f"plan.groups: these limits ({names}) allow a total of {amount(least.sum())} to "
        f"{amount(most.sum())}, and the budget is {amount(limits.budget.high)}, a gap of {amount(gap)}. "
        "Ease them, or change the budget."
    )
