"""The limits on channels that follow their demand, such as brand search under TV.

Such a channel spends at most its demand, and at least its move limit less. Demand is concave in the drivers' spend,
so the optimiser gets its tangents as cutting planes. Money for a driver then also buys the room that it makes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...config.plan import MAX_MOVE
from ...panel import Floats
from .demand import Demand
from .goal import Goal
from .limits import Limits, Rules
from .mix import current_mix, nearest
from .ranges import Channel, Range
from .region import Sum
from .search import best_spend

_SETTLINGS, _TANGENTS = 30, 5
_STEP = 1e-4  # of a driver's cell at its highest
_BEYOND = 1e-4  # of the demand


@dataclass(frozen=True, eq=False)
class Followers:
    """With no such channel, these are the plain limits and the plain search."""

    rules: Rules
    demand: Demand

    @cached_property
    def channels(self) -> tuple[int, ...]:
        """The driven channels whose spend the user has not fixed in some way."""
        return tuple(i for i in self.demand.channels if _is_free(self.rules.channels[i]))

    def limits_and_mix(self, limits_of: Callable[[Rules], Limits]) -> tuple[Limits, Floats]:
        """The limits, and the cells of the current mix, in which these channels take all of their demand."""
        if not self.demand.channels:
            return (limits := limits_of(self.rules)), current_mix(limits)
        totals = np.array([each.usual for each in self.rules.channels])
        for _ in range(_SETTLINGS):
            held = limits_of(self._at(totals, move=0))
            path = self.demand.followed(held.layout.calendar(current_mix(held)), self.channels)
            before, totals = totals, path.sum(axis=(0, 1))
            if np.allclose(totals, before, 1e-11, 0):
                break
        limits = limits_of(self._at(totals, move=MAX_MOVE))
        layout = replace(limits.layout, timed=self._timed)
        own = self._own(limits)
        most = layout.cells(self.demand.followed(limits.layout.calendar(limits.high), self.channels))
        limits = replace(
            limits, layout=layout, low=np.where(own, 0, limits.low), high=np.where(own, most, limits.high)
        )
        mix = layout.cells(path)
        return limits, nearest(self._within(limits, [mix]), mix)

    def best_spend(self, goal: Goal) -> Floats:
        points = [goal.reference]
        for _ in range(_TANGENTS if self.channels else 0):
            points.append(best := best_spend(replace(goal, limits=self._within(goal.limits, points))))
            demand, own = self._of_cells(goal.limits, best), self._own(goal.limits)
            if (best - demand)[own].clip(0).sum() <= _BEYOND * demand[own].sum():
                break
        return points[-1] if self.channels else best_spend(goal)

    def ranged(self, limits: Limits, path: Floats) -> Limits:
        """The limits with these channels' ranges as they are under this calendar."""
        ranges, demand = list(limits.ranges), self.demand.of(path)[0].sum(axis=(0, 1))
        for i in self.channels:
            own = self.rules.channels[i]
            found = Range(demand[i] * max(1 - own.move, 0), demand[i], own.rule, "demand")
            ranges[i] = found.at_most(own.own.cap, "cap")
        return replace(limits, ranges=tuple(ranges))

    def _at(self, totals: Floats, move: float) -> Rules:
        """The rules with these channels held around some totals. No other driven channel is raised unasked."""
        channels = list(self.rules.channels)
        for i in self.demand.channels:
            own = channels[i]
            if i in self.channels:
                channels[i] = own._replace(usual=totals[i], move=move, held=True)
            elif own.own.lock is None:
                cap = min(
                    max(own.usual, own.own.floor or 0, own.least),
                    np.inf if own.own.cap is None else own.own.cap,
                )
                channels[i] = own._replace(own=own.own.model_copy(update={"cap": cap}))
        return replace(self.rules, channels=tuple(channels))

    def _timed(self, path: Floats) -> Floats:
        """Weights for the weeks of each cell: the demand for these channels, and the calendar for the others."""
        return self.demand.followed(path, self.channels)

    def _within(self, limits: Limits, points: list[Floats]) -> Limits:
        """The limits with a tangent above the demand at each point, and one below it at the last."""
        sums = [each for point in points for each in self._tangents(limits, point, point is points[-1])]
        return replace(limits, lane_sums=(*limits.lane_sums, *sums))

    def _tangents(self, limits: Limits, point: Floats, with_least: bool) -> Iterator[Sum]:
        layout, demand = limits.layout, self._of_cells(limits, point)
        periods, places, channels = layout.shape
        slopes = np.zeros((periods, places, channels, periods, channels))
        for period, driver in (
            (period, driver) for period in range(periods) for driver in self.demand.drivers
        ):
            # Places do not affect each other, so all of them take their step at once.
            step = np.zeros(layout.shape)
            step[period, :, driver] = _STEP * limits.high.reshape(layout.shape)[period, :, driver]
            rise = (self._of_cells(limits, point + step.ravel()) - demand).reshape(layout.shape)
            size = step[period, :, driver, None]
            slopes[..., period, driver] = rise / np.where(size > 0, size, np.inf)
        for cell in np.flatnonzero(self._own(limits) & (limits.high > 0)):
            period, place, channel = map(int, np.unravel_index(cell, layout.shape))
            pull, own, rule = (
                np.zeros(layout.shape),
                np.arange(len(point)) == cell,
                self.rules.channels[channel],
            )
            pull[:, place] = slopes[period, place, channel]
            rest, name = (
                demand[cell] - pull.ravel() @ point,
                f"the demand for {self.demand.fit.panel.channels[channel]}",
            )
            yield Sum(name, own - pull.ravel(), high=rest)
            if with_least and rule.own.cap is None:
                kept = max(1 - rule.move, 0)
                yield Sum(name, own - kept * pull.ravel(), low=kept * rest)

    def _own(self, limits: Limits) -> np.ndarray:
        return np.isin(np.arange(len(limits.low)) % len(limits.ranges), self.channels)

    def _of_cells(self, limits: Limits, cells: Floats) -> Floats:
        """(cell,): the demand, and zero for a channel that is not driven."""
        demand = self.demand.of(limits.layout.calendar(cells))[0]
        return limits.layout.cells(np.where(np.isfinite(demand), demand, 0))


def _is_free(channel: Channel) -> bool:
    own = channel.own
    stated = own.lock is not None or own.floor or own.periods or own.blackouts or own.has_weekly_rules
    return not stated and channel.rule != "frozen" and channel.usual > 0
