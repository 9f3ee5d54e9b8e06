"""Forecasts each control from its own past, by the simple rule that would have done best."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..panel import Floats, Panel

YEAR, QUARTER = 52, 13
_MOST_YEARS = 3
_ORIGINS = 52
# A rule has to beat a plainer one by this share of the squared error, since many are tried.
_MARGIN = 0.05


class Rule(NamedTuple):
    """A season from the last `years`, smoothed over `width` weeks, plus the mean departure from it in the
    last `window` weeks, of which each week keeps `memory`. With no years, the season is the mean so far."""

    years: int
    width: int
    window: int
    memory: float

    def __str__(self) -> str:
        if not self.years:
            fading = "its latest value, fading to its mean"
            held = "its latest value" if self.window == 1 else f"its mean over the last {self.window} weeks"
            return {0.0: "its mean", 1.0: held}.get(self.memory, fading)
        season = "as in the same weeks of " + ("last year" if self.years == 1 else "earlier years")
        return season + (", shifted to its latest level" if self.memory else "")


_SEASONS = ((0, 1), (_MOST_YEARS, 1), (1, 1), (_MOST_YEARS, 5))
_LEVELS = ((1, 0.0), (YEAR, 1.0), (QUARTER, 1.0), (1, 0.85), (1, 1.0))
_RULES = tuple(Rule(*season, *level) for season, level in product(_SEASONS, _LEVELS))


@dataclass(frozen=True, eq=False)
class ControlForecast:
    """`past` is (week, geo, control)."""

    past: Floats

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """Each control's rule, by the errors of forecasts of a quarter that were made at earlier dates."""
        seasonal = len(self.past) >= YEAR + QUARTER
        rules = [rule for rule in _RULES if seasonal or not rule.years]
        losses = [(_errors(self.past, rule, QUARTER, seasonal) ** 2).mean(axis=(0, 1, 2)) for rule in rules]
        return tuple(rules[np.argmax(own <= (1 + _MARGIN) * own.min())] for own in np.transpose(losses))

    def expected(self, weeks: int) -> Floats:
        """(week, geo, control). A control keeps its sign, and one with two values stays between them."""
        found, seen = np.empty((weeks, *self.past.shape[1:])), len(self.past)
        for rule, own in self._by_rule.items():
            past = self.past[..., own]
            season = _season(past, rule, seen + weeks)
            level = (past - season[:seen])[max(seen - rule.window, YEAR * bool(rule.years)) :].mean(axis=0)
            found[..., own] = season[seen:] + np.multiply.outer(_fading(rule, weeks), level)
        low, high = self.past.min(axis=0), self.past.max(axis=0)
        switch = ((self.past == low) | (self.past == high)).all(axis=0)
        floor = np.where(switch, low, np.where(low >= 0, 0, -np.inf))
        return np.clip(found, floor, np.where(switch, high, np.inf))

    def errors(self, weeks: int) -> Floats:
        """(origin, week, geo, control): how the same rules missed, from each of some earlier dates."""
        seasonal = len(self.past) >= YEAR + QUARTER
        parts = [_errors(self.past[..., own], rule, weeks, seasonal) for rule, own in self._by_rule.items()]
        return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate([*self._by_rule.values()]))]

    @cached_property
    def _by_rule(self) -> dict[Rule, list[int]]:
        return {rule: [i for i, own in enumerate(self.rules) if own == rule] for rule in self.rules}


_FORECASTS: WeakKeyDictionary[Panel, ControlForecast] = WeakKeyDictionary()


def control_forecast(panel: Panel) -> ControlForecast:
    """The forecast for a panel that has controls. Its rules are chosen once, as a run makes many plans."""
    if panel not in _FORECASTS:
        assert panel.control_values is not None
        _FORECASTS[panel] = ControlForecast(panel.control_values)
    return _FORECASTS[panel]


def _season(past: Floats, rule: Rule, weeks: int) -> Floats:
    """(week, geo, control), from the panel's first week on. Each week's value rests on earlier weeks only."""
    seen, week = len(past), np.arange(weeks)
    if not rule.years:
        so_far = np.cumsum(past, axis=0) / np.arange(1, seen + 1)[:, None, None]
        return so_far[np.clip(week - 1, 0, seen - 1)]
    smooth = np.mean(
        [
            past[np.clip(week[:seen] + shift, 0, seen - 1)]
            for shift in np.arange(rule.width) - rule.width // 2
        ],
        0,
    )
    years_back = np.maximum((week - seen) // YEAR + 1, 1) + np.arange(rule.years)[:, None]
    earlier = week - np.round(years_back * 365.25 / 7 - 0.1).astype(int)
    # Rounding can reach back past the first week where exactly whole years are on record.
    earlier[0] = np.maximum(earlier[0], 0)
    known = (earlier >= 0)[..., None, None]
    return np.asarray((smooth[np.maximum(earlier, 0)] * known).sum(axis=0) / known.sum(axis=0))


def _fading(rule: Rule, weeks: int) -> Floats:
    return rule.memory ** np.arange(1.0, weeks + 1)


def _errors(past: Floats, rule: Rule, weeks: int, seasonal: bool) -> Floats:
    """(origin, week, geo, control). Weeks past the end of the record are taken from its mirror image."""
    seen = len(past)
    first = YEAR if seasonal else 0
    left = (past - _season(past, rule, seen))[first:]
    earliest = max(len(left) - 2 * YEAR, 1)
    origins = np.unique(np.linspace(earliest, max(len(left) - QUARTER // 2, earliest), _ORIGINS).astype(int))
    sums, starts = (
        np.cumsum(np.concatenate([0 * left[:1], left]), axis=0),
        np.maximum(origins - rule.window, 0),
    )
    level = (sums[origins] - sums[starts]) / (origins - starts)[:, None, None]
    ahead = np.pad(left, [(0, weeks), (0, 0), (0, 0)], "symmetric")[origins[:, None] + np.arange(weeks)]
    return np.asarray(ahead - _fading(rule, weeks)[:, None, None] * level[:, None])
