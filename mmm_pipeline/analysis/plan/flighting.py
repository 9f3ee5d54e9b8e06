"""In which weeks a channel with a minimum flight is on air, in a calendar too long for a search by integers.

Regular rhythms are tried first, and the best is improved by local search: a flight is moved, lengthened,
shortened, added or dropped for as long as that pays.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...model.gaps import stretches
from ...panel import Floats
from .goal import Goal
from .region import Flights

type Patterns = NDArray[np.bool_]  # (pattern, week): whether the channel is on air

_NODES = 33
_MOST_MOVES = 100
_WEEK_COUNTS = 12


def with_flights(goal: Goal, relaxed: Floats) -> Floats:
    """Return the `relaxed` cells with each flighted channel on air in its best weeks. Sums may be broken."""
    slopes = goal.surface.slopes(relaxed).mean(axis=0)
    price, cells = goal.price or float(slopes @ relaxed / (relaxed.sum() or 1)), relaxed.copy()
    for flights in goal.limits.flights:
        search = _Search(goal, flights, relaxed, price)
        cells[search.own] = search.best().ravel()
    return cells


@dataclass(frozen=True, eq=False)
class _Search:
    """The money that `relaxed` gives the channel is spread evenly over its weeks on air. More or less has a `price`."""

    goal: Goal
    flights: Flights
    relaxed: Floats
    price: float

    def best(self) -> Floats:
        """(week, lane)."""
        patterns = np.array([self.flights.on_air(self.goal.reference), *self._rhythms()])
        pattern, value = patterns[0], -np.inf
        for _ in range(_MOST_MOVES):
            values = self._values(patterns)
            if values.max() <= value:
                break
            pattern, value = patterns[values.argmax()], values.max()
            patterns = np.array([pattern, *self._neighbours(pattern)])
        return self._spend(pattern[None])[0]

    @cached_property
    def own(self) -> NDArray[np.bool_]:
        return np.asarray(self.flights.weights.any(axis=0))

    def _rhythms(self) -> Iterator[NDArray[np.bool_]]:
        """Flights of equal length, evenly spaced over the weeks that are open."""
        open_weeks, money = (
            np.flatnonzero(self._room.sum(axis=1) >= self.flights.least),
            self.relaxed[self.own].sum(),
        )
        most = min(len(open_weeks), int(self._ends[1] / self.flights.least))
        for weeks in np.unique(
            np.linspace(min(money / self._room.sum(axis=1).max(), most), most, _WEEK_COUNTS).round()
        ):
            for count in range(1, int(weeks) // self.flights.length + 1):
                lengths = np.diff(np.arange(count + 1) * int(weeks) // count)
                for phase in (0, 0.5, 1):
                    dark = ((np.arange(count) + phase) * (len(open_weeks) - weeks) / count).astype(int)
                    pattern = np.zeros(len(self._room), bool)
                    pattern[open_weeks[np.arange(int(weeks)) + dark.repeat(lengths)]] = True
                    yield pattern

    def _neighbours(self, pattern: NDArray[np.bool_]) -> Iterator[NDArray[np.bool_]]:
        week, runs = np.arange(len(pattern)), stretches(pattern)
        ends = [end for run in runs for end in (run[0], run[-1])]
        beside = [each for run in runs for each in (run[0] - 1, run[-1] + 1)]
        yield from (pattern ^ (week == each) for each in week)
        yield from (pattern & (week != off) | (week == on) for off in ends for on in beside)
        yield from (pattern | ((week >= start) & (week < start + self.flights.length)) for start in week)
        for run in runs:
            without = pattern & ~np.isin(week, run)
            yield without
            yield from (without | ((week >= start) & (week < start + len(run))) for start in week)

    def _spend(self, patterns: Patterns) -> Floats:
        """(pattern, week, lane)."""
        room, counts = self._room.sum(axis=1), np.maximum(patterns.sum(axis=1, keepdims=True), 1)
        weekly = (
            np.minimum(np.maximum(self.relaxed[self.own].sum() / counts, self.flights.least), room) * patterns
        )
        return weekly[..., None] * self._room / np.where(room > 0, room, 1)[:, None]

    def _values(self, patterns: Patterns) -> Floats:
        surface, spend = self.goal.surface, self._spend(patterns)
        sums = np.einsum("ltw,pwl->ptl", surface.forms[self._lanes], spend)
        low, high = surface.low[:, self._lanes], surface.high[:, self._lanes]
        along = np.clip((sums - low) / np.where(high > low, high - low, np.inf), 0, 1 - 1e-9) * (_NODES - 1)
        below, above = (np.take_along_axis(self._curves, along.astype(int) + each, 0) for each in (0, 1))
        outcome = (below + (above - below) * (along % 1)).sum(axis=(1, 2))
        return np.where(self._allowed(patterns), outcome - self.price * spend.sum(axis=(1, 2)), -np.inf)

    def _allowed(self, patterns: Patterns) -> NDArray[np.bool_]:
        region, flights, room = self.goal.limits.region, self.flights, self._room.sum(axis=1)
        padded = np.pad(patterns, [(0, 0), (1, flights.length)])
        padded[:, 0] = flights.running
        lasts = np.lib.stride_tricks.sliding_window_view(padded[:, 1:], flights.length, axis=1).min(axis=-1)
        allowed = ~(padded[:, 1 : len(room) + 1] & ~padded[:, : len(room)] & ~lasts[:, : len(room)]).any(
            axis=1
        )
        allowed &= ~(patterns & (room < flights.least)).any(axis=1)
        allowed &= (patterns | (flights.weights @ region.low == 0)).all(axis=1)
        allowed &= patterns.sum(axis=1) * flights.least <= self._ends[1] * (1 + 1e-9)
        for each in (each for each in region.sums if not each.weights[~self.own].any()):
            allowed &= patterns @ (flights.weights @ (each.weights * region.high)) >= each.low * (1 - 1e-9)
        return np.asarray(allowed)

    @cached_property
    def _lanes(self) -> NDArray[np.bool_]:
        return self.goal.limits.layout.by_lane(self.own.astype(float)) > 0

    @cached_property
    def _room(self) -> Floats:
        """(week, lane)."""
        return self.goal.limits.region.high[self.own].reshape(len(self.flights.weights), -1)

    @cached_property
    def _ends(self) -> Floats:
        return self.goal.limits.lanes[:, self._lanes].sum(axis=1)

    @cached_property
    def _curves(self) -> Floats:
        """(node, term, lane)."""
        surface = self.goal.surface
        nodes = np.linspace(surface.low, surface.high, _NODES)
        return surface.curves(surface.coefficients.mean(axis=0), nodes)[..., self._lanes]
