"""A calendar of spend, set beside the current plan."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ...config.plan import PlanSettings
from ...model import Fit
from ...panel import Floats
from .habit import timing
from .limits import Limits
from .projection import Outcome, Projection

type Verdict = Literal["move", "change nothing", "keep the mix", "own plan"]


@dataclass(frozen=True, eq=False)
class Plan:
    """Spend in the weeks that are left of a plan. Paths are (week, geo, channel), and totals are by channel.

    limits: None for a user's own calendar, which is priced as it is.
    mix_path: the current mix at the plan's budget and within its limits.
    move_share: how much of the best-looking move the evidence supports, from 0 to 1.
    full_loss_chance: the chance that the whole of that move does worse than the current mix.
    """

    projection: Projection
    settings: PlanSettings
    tested: frozenset[str]
    limits: Limits | None
    planned_path: Floats
    mix_path: Floats
    move_share: float = 1.0
    full_loss_chance: float = np.nan
    target_met: bool = True

    @property
    def fit(self) -> Fit:
        return self.projection.fit

    @property
    def current_path(self) -> Floats:
        return self.projection.outlook.current

    @property
    def current(self) -> Floats:
        return self.current_path.sum(axis=(0, 1))

    @cached_property
    def planned(self) -> Floats:
        """A total that is on a limit is exactly that, and not a sum of weeks that is off by rounding."""
        totals = self.planned_path.sum(axis=(0, 1))
        for end in (*(() if self.limits is None else self.limits.channel_ends), self.current):
            totals = np.where(np.abs(totals - end) <= 1e-9 * totals, end, totals)
        return totals

    @property
    def low(self) -> Floats:
        return self.planned if self.limits is None else self.limits.channel_ends[0]

    @property
    def high(self) -> Floats:
        return self.planned if self.limits is None else self.limits.channel_ends[1]

    @property
    def verdict(self) -> Verdict:
        """`keep the mix` where only the budget or a limit changes any spend."""
        if np.array_equal(self.planned_path, self.current_path):
            return "change nothing"
        if self.limits is None:
            return "own plan"
        return "keep the mix" if np.array_equal(self.planned_path, self.mix_path) else "move"

    @cached_property
    def timing(self) -> Floats:
        return timing(self.fit.panel, self.current_path)

    @cached_property
    def outcome(self) -> Outcome:
        return self.projection.outcome(self.planned_path)

    @cached_property
    def gain(self) -> Floats:
        """(draw,): the outcome that the plan adds to the current one's, carryover included."""
        return self.outcome.total - self.projection.outcome(self.current_path).total

    @cached_property
    def mix_gain(self) -> Floats:
        """(draw,): the outcome that the plan adds to that of the current mix at the same budget."""
        if np.array_equal(self.planned_path, self.mix_path):
            return 0 * self.gain
        return self.outcome.total - self.projection.outcome(self.mix_path).total

    @property
    def loss_chance(self) -> float:
        """The chance that the plan does worse than the current one, net of spend if the objective prices money."""
        return self._chance_below(self.gain, self.current_path)

    @property
    def mix_loss_chance(self) -> float:
        return self._chance_below(self.mix_gain, self.mix_path)

    @cached_property
    def forecast(self) -> Floats:
        """(draw, week): the whole outcome, in the plan's past weeks too."""
        return self.projection.forecast(self.outcome)

    def gain_under(self, fit: Fit) -> Floats:
        """`gain` as another fit of the same panel sees it."""
        return self.projection.under(fit).gain(self.planned_path)

    def response(self, fit: Fit, totals: Floats) -> Floats:
        """(point, draw, channel): the outcome at (point, channel) totals, timed as the current plan.

        Only differences mean anything.
        """
        return self.projection.under(fit).at_totals(self.timing, totals)

    def _chance_below(self, gain: Floats, rival: Floats) -> float:
        return float((gain < self.settings.price * (self.planned_path.sum() - rival.sum())).mean())
