"""The recommended plan, and whether the evidence supports it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...config.plan import Amounts, PlanSettings
from ...errors import InputError
from ...model import Fit
from ...model.diagnostics import MIN_ESS
from ...panel import Floats
from .baseline import with_amounts
from .followers import Followers
from .goal import Goal
from .least_spend import least_spend
from .limits import Limits, Rules
from .mix import current_mix
from .plan import Plan
from .projection import Projection
from .surface import Surface

_NO_MOVE = 5e-4  # of the total
_TARGET_BUDGETS = 65


def make_plan(fit: Fit, settings: PlanSettings, *, tested: Collection[str] | None = None) -> Plan:
    """The best plan within the limits, or the current mix where the evidence cannot support a move.

    `tested` names the channels with the wider move limit, by default those in the fit's anchors.
    """
    return Planner.of(Projection.of(fit, settings), settings, tested).best()


@dataclass(frozen=True, eq=False)
class Planner:
    """Makes every kind of plan under one set of settings."""

    projection: Projection
    settings: PlanSettings
    tested: frozenset[str]

    @classmethod
    def of(
        cls, projection: Projection, settings: PlanSettings, tested: Collection[str] | None = None
    ) -> Self:
        if tested is None:
            tested = {channel for anchor in projection.fit.anchors for channel in anchor.channels}
        return cls(projection, settings, frozenset(tested))

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.projection.outlook, self.settings, self.tested, self.projection.fit.unmeasured)

    @cached_property
    def _followers(self) -> Followers:
        return Followers(self.rules, self.projection.demand)

    def best(self) -> Plan:
        if self.settings.objective == "target_outcome":
            return least_spend(self.at_budget, self.rules)
        goal, settings = self._goal(None, self.settings.price), self.settings
        if settings.target is not None and settings.objective in ("target_roas", "target_cpa"):
            return self._for_return(
                goal, settings.target if settings.objective == "target_roas" else 1 / settings.target
            )
        return self._supported(goal, self._followers.best_spend(goal))

    def at_budget(self, total: float) -> Plan:
        """The best plan that spends this much in the weeks that are left."""
        goal = self._goal(total, 0.0)
        return self._supported(goal, self._followers.best_spend(goal))

    def unoptimised(self) -> Plan:
        """The current mix within the limits. With no stated budget, the total follows the limits in money."""
        stated = self.rules.stated_total
        limits, mix = self._followers.limits_and_mix(
            lambda rules: rules.limits(rules.own_total if stated is None else stated)
        )
        return self._plan(limits, mix, mix)

    def priced(self, calendar: Amounts) -> Plan:
        """A user's own calendar, as it is. What it leaves open stays as in the current plan, or follows its demand."""
        outlook, demand = self.projection.outlook, self.projection.demand
        path = with_amounts(outlook.current, calendar, outlook.panel, outlook.dates, "calendar")
        followers = [i for i in demand.channels if outlook.panel.channels[i] not in calendar]
        path = self._snapped(demand.followed(path, followers))
        mix = self._snapped(outlook.current * (path.sum() / (outlook.current.sum() or 1)))
        return Plan(self.projection, self.settings, self.tested, None, path, mix)

    def _goal(self, total: float | None, price: float) -> Goal:
        settings = self.settings
        limits, reference = self._followers.limits_and_mix(lambda rules: rules.limits(total))
        return Goal(
            Surface.of(self.projection, limits.layout, limits.region),
            limits,
            reference,
            price,
            caution=settings.caution if settings.objective == "cautious" else 0.0,
            tail=settings.tail,
            noise_guard=settings.noise_guard,
        )

    def _supported(self, goal: Goal, best: Floats) -> Plan:
        """As much of the move to `best` as the evidence supports."""
        limits, mix, most = goal.limits, goal.reference, self.settings.max_loss_chance
        if np.abs(best - mix).sum() <= _NO_MOVE * best.sum():
            return self._plan(limits, mix, mix, full_loss_chance=0.0)
        gain = self._gain_over_mix(goal)
        chance = float((gain(best) < 0).mean())
        # Within sampling noise of the limit the move fades out, so that another seed cannot flip all of it.
        # The noise is that of the least ESS that a fit may have, since its own ESS differs by seed too.
        band = min(goal.noise_guard * np.sqrt(most * (1 - most) / MIN_ESS), most / 2)
        share = 1.0 if chance <= most - band else 0.0 if chance >= most else (most - chance) / band
        cells = best if share == 1 else mix + share * (best - mix)
        if 0 < share < 1:
            # Part of a move can lose on an S-shaped curve, break a flight or miss a target, where all of it would not.
            own = gain(cells)
            if not (
                own.mean() > 0
                and (own < 0).mean() <= most
                and limits.region.allow(cells)
                and goal.meets_target(cells)
            ):
                cells, share = best, 1.0
        return self._plan(limits, cells, mix, share, chance)

    def _gain_over_mix(self, goal: Goal) -> Callable[[Floats], Floats]:
        """By all the draws, though a search of the timing uses fewer, and with nothing for money beyond demand."""
        if goal.surface.is_exact and not self.projection.demand.channels:
            return goal.gain
        calendar, mix = goal.limits.layout.calendar, goal.reference
        before = self.projection.gain(calendar(mix))
        return lambda cells: self.projection.gain(calendar(cells)) - before - goal.price * (cells - mix).sum()

    def _for_return(self, goal: Goal, min_roas: float) -> Plan:
        """The most outcome that meets the target, or else the plan that falls least short of it."""
        nothing = goal.surface.projection.outcome(0 * self.projection.outlook.current).total.mean()
        goal = replace(goal, min_roas=min_roas, without_spend=nothing)
        if not goal.meets_target(best := self._followers.best_spend(goal)):
            best = self._followers.best_spend(replace(goal, min_roas=None, price=min_roas))
        goal = replace(goal, reference=current_mix(goal.limits.at_total(best.sum())))
        plan = self._supported(goal, best)
        cells = goal.limits.layout.cells(plan.planned_path)
        if not goal.meets_target(cells) and goal.meets_target(best):
            cells = _mix_for_target(goal)
            plan = self._plan(goal.limits, cells, cells, plan.move_share, plan.full_loss_chance)
        return replace(plan, target_met=goal.meets_target(cells))

    def _plan(
        self,
        limits: Limits,
        cells: Floats,
        mix: Floats,
        move_share: float = 1.0,
        full_loss_chance: float = np.nan,
    ) -> Plan:
        planned, usual = (self._snapped(limits.layout.calendar(each)) for each in (cells, mix))
        limits = self._followers.ranged(limits, planned)
        return Plan(
            self.projection, self.settings, self.tested, limits, planned, usual, move_share, full_loss_chance
        )

    def _snapped(self, path: Floats) -> Floats:
        """A channel that differs from the current plan only by rounding is exactly as in it."""
        current = self.projection.outlook.current
        same = np.abs(path - current).sum(axis=(0, 1)) <= 1e-9 * current.sum(axis=(0, 1))
        return np.where(same, current, np.maximum(path, 0))


def _mix_for_target(goal: Goal) -> Floats:
    """The current mix at the largest budget at which it meets the target, if there is one."""
    limits = goal.limits
    for total in np.linspace(goal.reference.sum(), limits.channel_ends[0].sum(), _TARGET_BUDGETS):
        try:
            mix = current_mix(limits.at_total(total))
        except InputError:
            continue
        if goal.meets_target(mix):
            return mix
    return goal.reference
