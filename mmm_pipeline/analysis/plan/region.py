"""The spend that is allowed, in the terms of a solver: bounds on cells, on sums of them, and flights."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ...model.gaps import stretches
from ...panel import Floats

TOLERANCE = 1e-7  # of the total


class Sum(NamedTuple):
    """low <= weights @ cells <= high."""

    name: str
    weights: Floats
    low: float = -np.inf
    high: float = np.inf
    field: tuple[str, ...] = ()  # the setting behind it

    def slack(self, cells: Floats) -> float:
        value = float(self.weights @ cells)
        return min(value - self.low, self.high - value)


class Flights(NamedTuple):
    """Each week, a channel is dark or spends `least` or more, and it stays on air for `length` weeks or more.

    `weights` is (week, cell). `running` says that a flight may go on from before the first week.
    """

    name: str
    weights: Floats
    least: float
    length: int
    running: bool = False
    field: tuple[str, ...] = ()

    def on_air(self, cells: Floats) -> np.ndarray:
        return self.weights @ cells > self.least / 2

    def allow(self, cells: Floats, slack: float) -> bool:
        spend, on_air = self.weights @ cells, self.on_air(cells)
        short = [run for run in stretches(on_air) if len(run) < self.length and (run[0] or not self.running)]
        return not short and bool(np.where(on_air, spend >= self.least - slack, spend <= slack).all())


@dataclass(frozen=True, eq=False)
class Region:
    low: Floats
    high: Floats
    sums: tuple[Sum, ...]
    flights: tuple[Flights, ...] = ()

    def allow(self, cells: Floats) -> bool:
        slack = TOLERANCE * max(cells.sum(), self.low.sum())
        return (
            bool(((self.low - slack <= cells) & (cells <= self.high + slack)).all())
            and all(each.slack(cells) >= -slack for each in self.sums)
            and all(each.allow(cells, slack) for each in self.flights)
        )

    def with_flights_of(self, cells: Floats) -> Self:
        """The part in which each channel is on air in the same weeks as in `cells`. It needs no integers."""
        high, sums = self.high.copy(), list(self.sums)
        for each in self.flights:
            on_air = each.on_air(cells)
            high[each.weights[~on_air].any(axis=0)] = 0
            sums += [Sum(each.name, week, low=each.least) for week in each.weights[on_air]]
        return replace(self, high=high, sums=tuple(sums), flights=())
