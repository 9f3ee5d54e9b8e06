"""Finds the best spend for a goal: over the whole range on a coarse grid, then in a trust region around the answer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...panel import Floats
from .bursts import in_bursts
from .flighting import with_flights
from .goal import Goal
from .program import Program, sums_of

_MANY_LANES = 60
_FEW_TERMS = 30
_STEPS = (1.0, 0.5, 0.2)


class _Effort(NamedTuple):
    """How finely a problem of some size is searched.

    first, later: the segments of each curve, over its whole range and then in the trust region.
    shrink: the factor on a term's region after each round, unless the answer lay on its edge.
    rounds: the fewest and the most. Between them, the search ends once a round adds under `enough` of the gain.
    held: the curves that integers may hold to an S shape. With none, such curves are climbed locally.
    cuts: the cutting planes that a cautious goal may add in each round.
    """

    first: int
    later: int
    shrink: float
    rounds: tuple[int, int]
    enough: float
    held: int
    cuts: int
    gap: float


_MIX = _Effort(48, 16, 1 / 4, (5, 10), 1e-6, 6, 8, 1e-7)
_MIX_BY_GEO = _Effort(12, 12, 1 / 3, (4, 6), 1e-4, 6, 6, 1e-7)
_SHORT_CALENDAR = _Effort(16, 8, 1 / 3, (5, 10), 1e-5, 12, 6, 1e-5)
_CALENDAR = _Effort(8, 4, 0.4, (4, 10), 2e-3, 0, 2, 2e-4)


def best_spend(goal: Goal) -> Floats:
    """Return the best cells. They are never worse than the goal's reference."""
    effort, (low, high) = _effort(goal), goal.ends
    cuts = [np.full(goal.surface.draws, 1 / goal.surface.draws)]
    nodes = np.linspace(low, high, effort.first + 1)
    first = (
        _solve(goal, goal.reference, nodes, cuts, effort, 0) if effort.held else _start(goal, nodes, cuts[0])
    )
    if (centre := first) is None:
        return goal.reference
    rank, reach = goal.rank(centre), 2 * (high - low) / effort.first
    for done in range(1, effort.rounds[1]):
        sums = sums_of(goal.forms, centre)
        edges = np.clip([sums - reach, sums + reach], low, high)
        trial = _solve(goal, centre, np.linspace(edges[0], edges[1], effort.later + 1), cuts, effort, done)
        if trial is None:
            break
        before, (centre, rank, step) = rank, _line_search(goal, centre, rank, trial)
        on_edge = (step == 1) & (np.abs(sums_of(goal.forms, centre) - sums) >= 0.999 * reach)
        reach = np.minimum(reach * np.where(on_edge, 1.5, effort.shrink), high - low)
        if (
            done + 1 >= effort.rounds[0]
            and not rank[0]
            and rank[1] - before[1] <= effort.enough * abs(rank[1])
        ):
            break
    return centre if rank > goal.rank(goal.reference) else goal.reference


def _start(goal: Goal, nodes: Floats, weights: Floats) -> Floats | None:
    """The first answer for a long calendar, where integers for every curve and week would take minutes.

    It begins with the curves' envelopes and no flights. The flights are then placed, and the rest chosen again.
    """
    region = goal.limits.region
    program = replace(goal.program(goal.reference, nodes, [weights], False), most_held=0)
    if (centre := replace(program, region=replace(region, flights=())).solve()) is None:
        return None
    if region.flights:
        # The current mix's own flights are sure to suit every limit.
        regions = [region.with_flights_of(each) for each in (with_flights(goal, centre), goal.reference)]
        found = [
            (cells, each) for each in regions if (cells := replace(program, region=each).solve()) is not None
        ]
        if not found:
            return None
        centre, region = max(found, key=lambda pair: goal.rank(pair[0]))
    if (start := in_bursts(goal, centre, nodes)) is None:
        return centre
    program = replace(
        goal.program(start, nodes, [weights], False), region=region, anchor=sums_of(goal.forms, start)
    )
    return centre if (trial := program.solve()) is None else max(centre, trial, key=goal.rank)


def _effort(goal: Goal) -> _Effort:
    terms = (goal.surface.high > goal.surface.low).sum()
    if goal.surface.is_exact:
        return _MIX if terms <= _MANY_LANES else _MIX_BY_GEO
    return _SHORT_CALENDAR if terms <= _FEW_TERMS else _CALENDAR


def _solve(
    goal: Goal, centre: Floats, nodes: Floats, cuts: list[Floats], effort: _Effort, done: int
) -> Floats | None:
    """One round's answer. A cautious goal adds to `cuts` the weights that it gives the draws at each trial."""

    def program() -> Program:
        found = replace(goal.program(centre, nodes, cuts, done > 0), most_held=effort.held, gap=effort.gap)
        if done and not effort.held:
            found = replace(found, anchor=sums_of(goal.forms, centre))
        if done > (effort is _SHORT_CALENDAR):
            found = replace(found, region=found.region.with_flights_of(centre))
        return found

    if goal.caution and done:
        cuts.insert(0, goal.weights(goal.gain(centre)))
    for _ in range(effort.cuts if goal.caution else 0):
        if (trial := replace(program(), most_held=0).solve()) is None:
            return None
        weights = goal.weights(goal.gain(trial))
        if any(np.array_equal(weights, cut) for cut in cuts):
            break
        cuts.append(weights)
    return program().solve()


def _line_search(
    goal: Goal, centre: Floats, rank: tuple[float, float], trial: Floats
) -> tuple[Floats, tuple[float, float], float]:
    """The longest of some steps towards `trial` that does better, with its rank and its length."""
    for step in _STEPS:
        cells = centre + step * (trial - centre) if step < 1 else trial
        if (own := goal.rank(cells)) > rank and (step == 1 or goal.limits.region.allow(cells)):
            return cells, own, step
    return centre, rank, 0.0
