"""The recommended plan, and whether the evidence supports it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ...config.plan import PlanSettings
from ...model import Fit
from ...model.diagnostics import MIN_ESS
from ...panel import Floats
from .baseline import current_path, timing
from .limits import Limits, plan_limits
from .search import Goal, best_spend, current_mix, search_range
from .surface import Surface, outcomes, planning_draws

type Verdict = Literal["move", "change nothing", "keep the mix"]

_NO_MOVE = 5e-4  # of the total
_TARGET_BUDGETS = 65


class Support(NamedTuple):
    cells: Floats
    move_share: float
    full_loss_chance: float


@dataclass(frozen=True, eq=False)
class Plan:
    """Spend over the plan's weeks. Totals and paths follow the panel's channels, with zero for organic ones.

    cells: the planned spend as the optimiser set it, by channel or by geo and channel.
    mix: likewise, the current mix at the plan's budget and within its limits.
    loss_chance: the chance that the plan does worse than `mix`, by the measure of its objective.
    move_share: how much of the best-looking move the evidence supports, from 0 to 1.
    full_loss_chance: the chance of a loss on the whole of that move.
    """

    fit: Fit
    settings: PlanSettings
    tested: frozenset[str]
    current_path: Floats
    limits: Limits
    cells: Floats
    mix: Floats
    loss_chance: float
    move_share: float
    full_loss_chance: float
    target_met: bool

    @property
    def current(self) -> Floats:
        return self.limits.by_channel(self.limits.current)

    @property
    def planned(self) -> Floats:
        return self.limits.by_channel(self.cells)

    @property
    def low(self) -> Floats:
        return self.limits.channel_ends[0]

    @property
    def high(self) -> Floats:
        return self.limits.channel_ends[1]

    @property
    def verdict(self) -> Verdict:
        """`keep the mix` where only the budget or a limit changes any spend."""
        if np.allclose(self.cells, self.limits.current, rtol=1e-9, atol=0):
            return "change nothing"
        return "keep the mix" if np.array_equal(self.cells, self.mix) else "move"

    @cached_property
    def timing(self) -> Floats:
        return timing(self.fit.panel, self.current_path)

    @property
    def planned_path(self) -> Floats:
        """(week, geo, channel): each cell keeps the current plan's timing."""
        split = self.limits.split
        return self.path_at((self.cells / np.where(split > 0, split, 1)).reshape(-1, len(self.planned)))

    @cached_property
    def gain(self) -> Floats:
        """(draw,): the outcome that the plan adds to the current one's, carryover included."""
        return self.gain_under(self.fit)

    def gain_under(self, fit: Fit) -> Floats:
        """`gain` as another fit of the same channels and geos sees it."""
        before, after = outcomes(
            planning_draws(fit), self.timing, np.array([self.limits.current, self.cells])
        )
        return (after - before).sum(axis=-1)

    def path_at(self, totals: Floats) -> Floats:
        """(week, geo, channel): any totals per channel, with the current plan's timing."""
        return self.timing * totals

    def response(self, fit: Fit, totals: Floats) -> Floats:
        """(point, draw, channel): the outcome at (point, channel) totals. Only differences mean anything."""
        return outcomes(planning_draws(fit), self.timing, totals)


def make_plan(fit: Fit, settings: PlanSettings, *, tested: Collection[str] | None = None) -> Plan:
    """The best plan within the limits, or the current mix where the evidence cannot support a move.

    `tested` names the channels with the wider move limit, by default those in the fit's anchors.
    """
    if tested is None:
        tested = {channel for anchor in fit.anchors for channel in anchor.channels}
    fit, path = planning_draws(fit), current_path(fit.panel, settings)
    limits = plan_limits(fit.panel, path, settings, tested, fit.unmeasured)
    spread = timing(fit.panel, path)
    goal = goal_of(settings, Surface.of(fit, spread, *search_range(limits)), limits)
    if settings.target is not None and settings.objective in ("target_roas", "target_cpa"):
        min_roas = settings.target if settings.objective == "target_roas" else 1 / settings.target
        nothing = outcomes(fit, spread, np.zeros((1, len(limits.low))))[0].mean(axis=0)
        goal = replace(goal, min_roas=min_roas, without_spend=nothing)
        best = _best_for_target(goal, min_roas)
        goal = replace(goal, reference=current_mix(limits, best.sum()))
    else:
        best = best_spend(goal)
    cells, share, full_chance = supported(goal, best, settings.max_loss_chance)
    mix = goal.reference
    if not goal.meets_target(cells) and goal.meets_target(best):
        cells = mix = _mix_for_target(goal)
    chance, met = _loss_chance(replace(goal, reference=mix), cells), goal.meets_target(cells)
    return Plan(fit, settings, frozenset(tested), path, limits, cells, mix, chance, share, full_chance, met)


def goal_of(settings: PlanSettings, surface: Surface, limits: Limits) -> Goal:
    return Goal(
        surface,
        limits,
        reference=current_mix(limits),
        price=settings.price,
        caution=settings.caution if settings.objective == "cautious" else 0.0,
        tail=settings.tail,
        noise_guard=settings.noise_guard,
    )


def supported(goal: Goal, best: Floats, max_loss_chance: float) -> Support:
    """As much of the move to `best` as the evidence supports."""
    move = best - goal.reference
    if np.abs(move).sum() <= _NO_MOVE * best.sum():
        return Support(goal.reference, 1.0, 0.0)
    chance = _loss_chance(goal, best)
    # Within sampling noise of the limit the move fades out, so that another seed cannot flip all of it.
    # The noise is that of the least ESS that a fit may have, since its own ESS differs by seed too.
    error = np.sqrt(max_loss_chance * (1 - max_loss_chance) / MIN_ESS)
    band = min(goal.noise_guard * error, max_loss_chance / 2)
    if chance <= max_loss_chance - band:
        return Support(best, 1.0, chance)
    if chance >= max_loss_chance:
        return Support(goal.reference, 0.0, chance)
    share = (max_loss_chance - chance) / band
    part = goal.reference + share * move
    # Part of a move can lose on an S-shaped curve, or miss a target, where all of it would not.
    if goal.gain(part).mean() > 0 and _loss_chance(goal, part) <= max_loss_chance and goal.meets_target(part):
        return Support(part, share, chance)
    return Support(best, 1.0, chance)


def _loss_chance(goal: Goal, spend: Floats) -> float:
    return float((goal.gain(spend) < 0).mean())


def _best_for_target(goal: Goal, min_roas: float) -> Floats:
    """The most outcome that meets the target, or else the plan that falls least short of it."""
    best = best_spend(goal)
    return best if goal.meets_target(best) else best_spend(replace(goal, min_roas=None, price=min_roas))


def _mix_for_target(goal: Goal) -> Floats:
    """The current mix at the largest budget at which it meets the target, if there is one."""
    limits = goal.limits
    totals = np.linspace(
        min(goal.reference.sum(), limits.budget.high), limits.channel_ends[0].sum(), _TARGET_BUDGETS
    )
    mixes = map(limits.pro_rata, totals)
    return next((mix for mix in mixes if limits.allow(mix) and goal.meets_target(mix)), goal.reference)
