"""The current mix: the allowed plan that is nearest to the current one."""

from dataclasses import replace

import numpy as np

from ...errors import InputError, problem_at
from ...panel import Floats
from .limits import Limits
from .program import Curves, Program
from .refusals import amount
from .region import Flights, Region, Sum

_ROUNDS, _SEGMENTS = 6, 12
_GAP = 2e-3


def current_mix(limits: Limits) -> Floats:
    """Return its cells, with changes shared in proportion to spend. Raises InputError if no plan is allowed."""
    unchanged = np.clip(limits.usual, *limits.channel_ends).sum()
    return nearest(limits, limits.pro_rata(np.clip(unchanged, limits.budget.low, limits.budget.high)))


def nearest(limits: Limits, usual: Floats) -> Floats:
    """The allowed cells that are nearest to `usual`, by least squares. A larger lane takes more of a change."""
    region = limits.region
    if region.allow(usual):
        return usual
    periods, (low, high) = limits.layout.shape[0], (region.low, region.high)
    size = limits.layout.each_cell(limits.layout.by_lane(np.where(usual > 0, usual, high / periods)))
    for _ in range(_ROUNDS):
        nodes = np.linspace(low, high, _SEGMENTS + 1)
        distance = (nodes - usual) ** 2 / np.where(size > 0, size, np.inf)
        if (cells := _best(region, periods, nodes, -distance)) is None:
            raise InputError(_conflict(limits))
        region, reach = region.with_flights_of(cells), 2 * (nodes[1] - nodes[0])
        low, high = np.clip([cells - reach, cells + reach], region.low, region.high)
    return np.asarray(cells)


def _best(region: Region, periods: int, nodes: Floats, values: Floats) -> Floats | None:
    """The best cells, where each has a (node, cell) curve of its own."""
    forms = np.tile(np.eye(periods), (len(region.low) // periods, 1, 1))
    curves = Curves(forms, *(each.reshape(len(each), periods, -1) for each in (nodes, values)))
    return Program(curves, replace(region, low=nodes[0], high=nodes[-1]), gap=_GAP).solve()


def _conflict(limits: Limits) -> str:
    nodes, periods = np.array([limits.low, limits.high]), limits.layout.shape[0]
    any_total = replace(limits.region, sums=(*limits.groups, *limits.lane_sums))
    least, most = (_best(any_total, periods, nodes, sign * nodes) for sign in (-1, 1))
    rules: list[Sum | Flights] = [*limits.groups, *limits.flights]
    field = rules[0].field if len(rules) == 1 else rules[0].field[:1] if rules else ("channels",)
    names = ", ".join(each.name for each in rules) or "the channels' weekly limits"
    if least is None or most is None:
        return problem_at(
            field, f"no plan meets all of these within the channels' own limits: {names}. Ease one."
        )
    gap = max(least.sum() - limits.budget.high, limits.budget.low - most.sum())
    if gap <= 0:
        return problem_at(field, f"no plan that meets these adds up to the budget: {names}. Ease one.")
    return problem_at(
        field,
        f"these limits ({names}) allow a total of {amount(least.sum())} to {amount(most.sum())}, and the budget is "
        f"{amount(limits.budget.high)}, a gap of {amount(gap)}. Ease them, or change the budget.",
    )
