"""How much each channel may spend over the whole plan."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...config.plan import ChannelLimits, PlanSettings
from ...panel import Floats

BINDING = 1e-4  # how near to a limit counts as on it
_SAME = 1e-9  # of the total


class Range(NamedTuple):
    """A channel's limits, each with the name of the rule behind it."""

    low: float
    high: float
    low_rule: str
    high_rule: str

    def binding(self, spend: float) -> str:
        if spend >= self.high * (1 - BINDING):
            return self.high_rule
        return self.low_rule if spend <= self.low + BINDING * self.high else ""

    def at_least(self, floor: float | None, rule: str) -> "Range":
        if floor is None or floor <= self.low:
            return self
        return Range(floor, max(self.high, floor), rule, rule if floor >= self.high else self.high_rule)

    def at_most(self, cap: float | None, rule: str) -> "Range":
        if cap is None or cap >= self.high:
            return self
        return Range(min(self.low, cap), cap, rule if cap <= self.low else self.low_rule, rule)


class Channel(NamedTuple):
    """All that bears on one channel's total.

    usual: its current total, after any amounts that are set for periods.
    least, most: what its calendar demands, and has room for.
    move: how far it may move, under the `rule`. It is held if it does not even follow the budget.
    """

    usual: float
    least: float
    most: float
    own: ChannelLimits
    move: float
    rule: str
    held: bool

    def range(self, low: float, high: float) -> Range:
        """The range from `low` to `high`, after the limits in money, which prevail."""
        if self.own.lock is not None:
            locked = self.usual if self.own.lock == "current" else self.own.lock
            found = Range(locked, locked, "locked", "locked")
        else:
            rule = "not running" if self.usual == 0 and self.rule.endswith("move limit") else self.rule
            low, high = (low, high) if self.usual else (0.0, 0.0)
            found = (
                Range(low, high, rule, rule).at_least(self.own.floor, "floor").at_most(self.own.cap, "cap")
            )
        return found.at_least(self.least, "committed").at_most(self.most, "calendar")

    @property
    def widest(self) -> Range:
        """What it may spend at some budget."""
        return self.range(*((self.usual, self.usual) if self.held else (0.0, np.inf)))


def move_rule(
    name: str, settings: PlanSettings, tested: Collection[str], unmeasured: Collection[str]
) -> tuple[float, str, bool]:
    """A channel's `move`, `rule` and `held`."""
    if name in settings.frozen:
        return 0.0, "frozen", True
    if name in unmeasured:
        return 0.0, "unmeasured", True
    if name in settings.channels and (own := settings.channels[name].max_move) is not None:
        return own, "move limit", own == 0
    if name in tested:
        return settings.max_move, "move limit", False
    return settings.max_move_untested, "untested move limit", False


def moved(channels: Sequence[Channel], total: float | None) -> Floats:
    """(2, channel): the ends of the move limits, around the current mix at this total, or else as it is."""
    centre = np.array([each.usual for each in channels])
    if total is not None:
        centre = pro_rata(centre, ends(each.widest for each in channels), total)
    return centre * np.maximum(1 + np.outer([-1, 1], [each.move for each in channels]), 0)


def ends(ranges: Iterable[Range]) -> Floats:
    """(2, channel): the lows and the highs."""
    return np.array([each[:2] for each in ranges]).T


def pro_rata(current: Floats, limits: Floats, total: float) -> Floats:
    """`current` times the one factor that, after clipping to the (2, channel) limits, comes nearest to the total."""
    low, high = limits
    unchanged = np.clip(current, low, high)
    if abs(unchanged.sum() - total) <= _SAME * total:
        return unchanged
    running, high = current > 0, np.minimum(high, np.maximum(total, low))
    factors = np.unique(
        np.concatenate([[0.0], low[running] / current[running], high[running] / current[running]])
    )
    totals = np.clip(factors[:, None] * current, low, high).sum(axis=1)
    return np.clip(np.interp(total, totals, factors) * current, low, high)
