"""What a test that has not run yet is worth: what it would teach the model, and add to the plan.

This is the expected value of sample information. Each posterior draw in turn is taken as the truth, gives a noisy
result, and scores the plan that would be made from that result.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, cached_property
from typing import Self

import numpy as np

from ..analysis.plan import Projection, current_path, make_plan, planning_draws
from ..config import Settings
from ..config.plan import PlanSettings
from ..model import Fit
from ..panel import Floats

_DRAWS = 1000
_YEAR = 52
_SPEND_POINTS = 5
# Any test takes work. It must earn this share of the budget that its result bears on, on top of its cost.
_EFFORT = 0.0005


@dataclass(frozen=True, eq=False)
class Results:
    """`signal` is each draw's true (draw, result), in units of that result's standard error."""

    signal: Floats

    def expected(self, values: Floats) -> Floats:
        """Return the posterior mean of (draw, value) `values` after each draw's results, by linear Bayes."""
        signal, mean = self._centred, values.mean(axis=0)
        return mean + (signal + _noise(*signal.shape)) @ self._slopes(values - mean)

    def narrowing(self, values: Floats) -> Floats:
        """Return the share by which the SD of each of the (draw, value) `values` would fall."""
        values = np.nan_to_num(values - values.mean(axis=0))
        explained = (self._slopes(values) * (self._centred.T @ values)).sum(axis=0)
        return 1 - np.sqrt(1 - explained / np.maximum((values**2).sum(axis=0), 1e-300))

    def _slopes(self, values: Floats) -> Floats:
        draws, count = self.signal.shape
        return np.linalg.solve(
            self._centred.T @ self._centred + draws * np.eye(count), self._centred.T @ values
        )

    @cached_property
    def _centred(self) -> Floats:
        return self.signal - self.signal.mean(axis=0)


@cache
def _noise(draws: int, count: int) -> Floats:
    """The same for every design, so that their differences are not lost in it."""
    noise = np.random.default_rng(0).standard_normal((draws, count))
    return (noise - noise.mean(axis=0)) / noise.std(axis=0)


@dataclass(frozen=True, eq=False)
class Choices:
    """The plan's room for moves. Each channel's spend rises from its floor in equal steps of (channel,) `step`.

    `slopes` is the (draw, channel, step) return on each, and `free` the money that is left above the floors.
    """

    step: Floats
    slopes: Floats
    free: float

    def gain_from(self, results: Results) -> float:
        """Return the outcome that the plan made after the results adds to the one made now, on average."""
        believed = results.expected(self.slopes.reshape(len(self.slopes), -1))
        return max(float(((self._spend(believed) - self._now) * self.slopes).sum() / len(believed)), 0.0)

    @property
    def marginal_return(self) -> float:
        """What the plan earns on its last unit of money."""
        mean, bought = self.slopes.mean(axis=0), self._now[0] > 0
        return float(mean[bought].min() if bought.any() else mean.max())

    @cached_property
    def _now(self) -> Floats:
        return self._spend(self.slopes.mean(axis=0).reshape(1, -1))

    def _spend(self, believed: Floats) -> Floats:
        """(belief, channel, step): the money goes to the steepest steps first."""
        steps = self.slopes.shape[-1]
        order = np.argsort(-believed, axis=1)
        sizes = self.step[order // steps]
        spend = np.empty(believed.shape)
        np.put_along_axis(spend, order, np.clip(self.free - sizes.cumsum(axis=1) + sizes, 0, sizes), axis=1)
        # On an S-shaped curve a later step is the steeper one, but the earlier ones must be bought first.
        totals = spend.reshape(len(believed), -1, steps).sum(axis=-1, keepdims=True)
        return np.clip(totals - self.step[:, None] * np.arange(steps), 0, self.step[:, None])


@dataclass(frozen=True, eq=False)
class Stakes:
    """The one measure by which every test is judged: profit where the margin is known, and else the outcome.

    fit: the draws behind `choices`.
    rules: the plan's own settings.
    budget: the spend of one plan.
    plans: how many plans a result serves before it is stale.
    """

    fit: Fit
    choices: Choices
    rules: PlanSettings
    budget: float
    plans: float
    margin: float | None
    max_cost: float

    @classmethod
    def of(cls, fit: Fit, settings: Settings, to_test: Collection[str]) -> Self:
        """With the move limits that the channels would have once tested."""
        fit = planning_draws(fit.thin(_DRAWS))
        tested = {name for anchor in fit.anchors for name in anchor.channels} | set(to_test)
        plan = make_plan(fit, _of_later_plans(settings.plan, fit.panel.last_day), tested=tested)
        budget = float(plan.planned.sum())
        spend = np.linspace(plan.low, np.minimum(plan.high, budget), _SPEND_POINTS)
        step = spend[1] - spend[0]
        slopes = np.diff(plan.response(fit, spend), axis=0).transpose(1, 2, 0)
        choices = Choices(step, slopes / np.where(step > 0, step, np.inf)[:, None], budget - plan.low.sum())
        plans = settings.experiments.stale_after_weeks / len(plan.current_path)
        margin, max_cost = settings.plan.margin or settings.margin, settings.experiments.max_cost or np.inf
        return cls(fit, choices, settings.plan, budget, plans, margin, max_cost)

    def usual(self, start: date, weeks: int) -> Floats:
        """Return the (week, geo, channel) spend with no test: the current plan, and the habit outside its dates."""
        panel, dated = self.fit.panel, self._dated(start, weeks)
        spend = current_path(panel, dated)
        if self.rules.baseline != "seasonal":
            own, first = current_path(panel, self.rules), _weeks_ahead(start, panel.last_day)
            at = np.arange(first, first + weeks) - max(_weeks_ahead(self.rules.start, panel.last_day), 0)
            inside = (at >= 0) & (at < len(own))
            spend[inside] = own[at[inside]]
        return spend

    def outcomes(self, start: date, usual: Floats, multiples: Floats) -> Floats:
        """Return the (multiple, draw, channel) outcome at multiples of `usual`. Only differences mean anything."""
        projection = Projection.of(self.fit, self._dated(start, len(usual)))
        return projection.along(0 * usual, usual, multiples[:, None, None, None]).sum(axis=(2, 3))

    def _dated(self, start: date, weeks: int) -> PlanSettings:
        """A start in the past, or over a year ahead, stands at its season's place in the coming year."""
        last_day = self.fit.panel.last_day
        ahead = timedelta(weeks=_weeks_ahead(start, last_day) % _YEAR, days=1)
        return PlanSettings(start=last_day + ahead, weeks=weeks)

    @property
    def unit(self) -> str:
        return "profit" if self.margin else "outcome"

    def gain(self, plan_gain: float) -> float:
        """Return what an outcome that is added to each plan comes to."""
        return plan_gain * self.plans * (self.margin or 1.0)

    def pays(self, gain: float, cost: float) -> bool:
        budget = self.plans * self.budget
        return gain - cost > _EFFORT * budget * (1.0 if self.margin else self.choices.marginal_return)

    def cost(self, lost_outcome: float, saved: float = 0.0) -> float:
        """Money that a test leaves unspent is set against it. A net saving could be had without the test."""
        if self.margin:
            return max(self.margin * lost_outcome - saved, 0.0)
        return max(lost_outcome - self.choices.marginal_return * saved, 0.0)


def _weeks_ahead(day: date | None, last_day: date) -> int:
    return round(((day - last_day).days - 1) / 7) if day else 0


def _of_later_plans(rules: PlanSettings, last_day: date) -> PlanSettings:
    """The last weeks of a plan under way, and the money that is left for them, say little of the plans to come."""
    if _weeks_ahead(rules.start, last_day) >= 0:
        return rules
    moves = {
        name: {"max_move": own.max_move} for name, own in rules.channels.items() if own.max_move is not None
    }
    kept = {name: {"lock": "current"} for name, own in rules.channels.items() if own.lock is not None}
    return PlanSettings.model_validate(
        {"max_move": rules.max_move, "max_move_untested": rules.max_move_untested, "channels": moves | kept}
    )
