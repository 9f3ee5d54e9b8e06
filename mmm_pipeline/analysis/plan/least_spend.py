"""The least spend that reaches a goal for the whole outcome."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...errors import InputError
from .limits import Rules
from .mix import current_mix
from .plan import Plan

MOST_MULTIPLE = 2  # of the current plan, unless a budget is stated
_TRIALS, _GRID = 24, 41
_PRECISION = 5e-4  # of the current plan


def least_spend(at_budget: Callable[[float], Plan], rules: Rules) -> Plan:
    """The best plan at the smallest budget that reaches the goal, or else at the largest that is allowed."""
    (low, high), total = _totals(rules), first_total(rules)
    tried: list[tuple[float, float, Plan]] = []
    precision, seen = _PRECISION * max(rules.own_total, high / MOST_MULTIPLE), set()
    for _ in range(_TRIALS):
        seen.add(total)
        try:
            plan = at_budget(total)
        except InputError:  # Limits on groups can rule out a budget that the channels' own allow.
            if not tried:
                raise
            low, high = (total, high) if total < tried[0][0] else (low, total)
            total = (low + high) / 2
            continue
        tried.append((total, surplus := _surplus(plan), plan))
        low, high = (low, total) if surplus >= 0 else (total, high)
        if high - low <= precision:
            break
        total = _next_total(tried, low, high, precision, seen)
    reached = [each for each in tried if each[1] >= 0]
    if reached:
        return min(reached, key=lambda each: each[0])[2]
    return replace(max(tried, key=lambda each: each[1])[2], target_met=False)


def _surplus(plan: Plan) -> float:
    """How far the expected outcome, or the one that is reached with the wanted chance, lies above the goal."""
    totals, settings = plan.forecast.sum(axis=1), plan.settings
    chance = settings.min_goal_chance
    reached = totals.mean() if chance is None else np.quantile(totals, 1 - chance, method="lower")
    return float(reached - (settings.goal or 0))


def _next_total(
    tried: list[tuple[float, float, Plan]], low: float, high: float, precision: float, seen: set[float]
) -> float:
    """A secant step, which goes a little past the root so that the bracket closes from both sides."""
    total, surplus, _ = tried[-1]
    onward = -1 if surplus >= 0 else 1
    if len(tried) == 1:
        guess = total + onward * 0.2 * (high - low)
    else:
        slope = (surplus - tried[-2][1]) / (total - tried[-2][0])
        guess = total - surplus / slope + onward * 0.4 * precision if slope > 0 else np.nan
    guess = float(np.clip(guess, low, high))
    return (low + high) / 2 if np.isnan(guess) or guess in seen else guess


def first_total(rules: Rules) -> float:
    """The allowed total that is nearest to the current one. If none is, that one, whose refusal says why."""
    least, most = _totals(rules)
    total = min(max(rules.own_total, least), most)
    for each in sorted([total, *np.linspace(least, most, _GRID)], key=lambda each: abs(each - total)):
        with suppress(InputError):
            current_mix(rules.limits(each))
            return float(each)
    return total


def _totals(rules: Rules) -> tuple[float, float]:
    (least, most), stated = rules.possible_totals, rules.stated_total
    return least, min(most, MOST_MULTIPLE * rules.own_total if stated is None else stated)
