"""How spend and outcome compare with the adopted plan, and what to do with the weeks that are left."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from ...config.plan import ADOPTED_FILE, AdoptedPlan, PlanSettings
from ...errors import InputError
from ...model import Fit
from ...panel import Floats
from ...results import Check, Findings
from ..roas import expected
from .forecast import goal_chance
from .plan import Plan
from .planner import Planner
from .projection import Projection, actual_outcome
from .refusals import amount

_OFF_PACE = 0.1  # of what was planned to date
_UNLIKELY = 0.5  # of the chance of the goal at adoption
_COLUMNS = {
    "pacing_summary": "status name adopted_run start end weeks weeks_passed budget planned_to_date spent budget_left "
    "expected_to_date outcome_to_date adopted_outcome outcome outcome_low outcome_high goal adopted_goal_chance "
    "goal_chance replanned_outcome replanned_goal_chance",
    "pacing_weeks": "week planned_spend actual_spend replanned_spend expected expected_low expected_high actual "
    "outcome outcome_low outcome_high",
    "pacing_channels": "channel budget planned_to_date spent planned_left replanned_left",
    "pacing_plan": "week channel adopted_spend planned_spend",
}
_TYPES = (
    dict.fromkeys(("status", "name", "adopted_run", "channel"), "str")
    | dict.fromkeys(("start", "end", "week"), "datetime64[us]")
    | dict.fromkeys(("weeks", "weeks_passed"), "int64")
)


def pacing_findings(fit: Fit, settings: PlanSettings, interval: float) -> Findings:
    """The tables are empty without an adopted plan. One that no longer suits the data never stops a run."""
    tables: dict[str, pd.DataFrame] = {}
    checks: tuple[Check, ...] = ()
    if settings.adopted is not None:
        try:
            pacing = Pacing(fit, settings.adopted, settings)
            tables, checks = pacing.tables(interval), (pacing.check(),)
        except InputError as error:
            detail = (
                f"{ADOPTED_FILE} no longer suits the data, so adopt a plan again. {' '.join(error.problems)}"
            )
            checks = (Check("pacing", "review", detail),)
    return Findings(
        {name: _typed(tables.get(name), names.split()) for name, names in _COLUMNS.items()}, checks
    )


@dataclass(frozen=True, eq=False)
class Pacing:
    """Arrays cover all the adopted plan's weeks, and the channels that it names. `today` are the project's settings."""

    fit: Fit
    adopted: AdoptedPlan
    today: PlanSettings

    def tables(self, interval: float) -> dict[str, pd.DataFrame]:
        past, left, rest = self._passed, ~self._passed, self._replanned
        channels = {
            "channel": self._channels,
            "budget": self._planned.sum(axis=0),
            "planned_to_date": self._planned[past].sum(axis=0),
            "spent": self._spent.sum(axis=0),
            "planned_left": self._planned[left].sum(axis=0),
            "replanned_left": rest.sum(axis=0),
        }
        weeks = {
            "week": self._weeks,
            "planned_spend": self._planned.sum(axis=1),
            "actual_spend": np.append(self._spent.sum(axis=1), np.nan * rest[:, 0]),
            "replanned_spend": np.append(self._spent.sum(axis=1), rest.sum(axis=1)),
            **{key.replace("outcome", "expected"): values for key, values in self.adopted.expected},
            "actual": np.where(past, self._forecast[0], np.nan),
            **expected("outcome", self._forecast, interval),
        }
        plan = {
            "week": self._weeks[left].repeat(len(self._channels)),
            "channel": self._channels * len(rest),
            "adopted_spend": self._planned[left].ravel(),
            "planned_spend": rest.ravel(),
        }
        found = {"pacing_weeks": weeks, "pacing_channels": channels, "pacing_plan": plan}
        return {"pacing_summary": self._summary(interval)} | {
            name: pd.DataFrame(each) for name, each in found.items()
        }

    def check(self) -> Check:
        passed = (
            f"Spend and outcome are on pace with the adopted plan, after {self._passed.sum()} of its weeks."
        )
        if not self._passed.any():
            passed = f"The adopted plan starts on {self._weeks[0].date()}."
        if self._passed.all():
            return Check(
                "pacing", "pass", "The adopted plan is over. Adopt the next one with mmm plan --adopt."
            )
        return Check.of("pacing", self._concerns(), passed)

    def _concerns(self) -> Iterator[str]:
        planned, spent = self._planned[self._passed].sum(axis=0), self._spent.sum(axis=0)
        if abs(spent.sum() - planned.sum()) > _OFF_PACE * planned.sum():
            yield f"{amount(spent.sum())} has been spent, where the adopted plan had {amount(planned.sum())} by now."
        elif (apart := np.abs(spent - planned)).sum() / 2 > _OFF_PACE * planned.sum():
            furthest = apart.argmax()
            yield (
                f"The mix has left the adopted plan: {self._channels[furthest]} has spent {amount(spent[furthest])}, "
                f"for a planned {amount(planned[furthest])}."
            )
        now, then = goal_chance(self._forecast, self._rules.goal), self.adopted.goal_chance
        if then is not None and now < _UNLIKELY * then:
            yield f"The chance of reaching the goal has fallen from {then:.0%} to {now:.0%}."
        if self._replan is None:
            yield "What is left of the budget cannot meet the plan's limits, so the weeks left are not replanned."

    def _summary(self, interval: float) -> pd.DataFrame:
        past, hoped, goal = self._passed, np.array(self.adopted.expected.outcome), self._rules.goal
        replanned = self._forecast if self._replan is None else self._replan.forecast
        row = {
            "status": "over" if past.all() else "under way" if past.any() else "not started",
            "name": self.adopted.name,
            "adopted_run": self.adopted.run_id,
            "start": self._weeks[0],
            "end": self._weeks[-1] + pd.Timedelta(days=6),
            "weeks": len(past),
            "weeks_passed": past.sum(),
            "budget": self._planned.sum(),
            "planned_to_date": self._planned[past].sum(),
            "spent": self._spent.sum(),
            "budget_left": self._planned.sum() - self._spent.sum(),
            "expected_to_date": hoped[past].sum(),
            "outcome_to_date": self._forecast[0, past].sum(),
            "adopted_outcome": hoped.sum(),
            **expected("outcome", self._forecast.sum(axis=1), interval),
            "goal": goal,
            "adopted_goal_chance": self.adopted.goal_chance,
            "goal_chance": goal_chance(self._forecast, goal),
            "replanned_outcome": replanned.sum(axis=1).mean(),
            "replanned_goal_chance": goal_chance(replanned, goal),
        }
        return pd.DataFrame([row])

    @cached_property
    def _rules(self) -> PlanSettings:
        """As adopted, but with what is known today of the controls, and of the tests that are running."""
        own = self.adopted.rules
        return own.changed({"future": self.today.future, "frozen": {*own.frozen, *self.today.frozen}})

    @cached_property
    def _weeks(self) -> pd.DatetimeIndex:
        weeks, panel = pd.date_range(self._rules.start, periods=self._rules.weeks, freq="7D"), self.fit.panel
        if weeks[0] < panel.weeks[0] or (weeks[0] - panel.weeks[0]).days % 7:
            raise InputError(f"Its first week, of {weeks[0].date()}, is not one of the data's.")
        return weeks

    @cached_property
    def _passed(self) -> np.ndarray:
        return np.asarray(self._weeks <= self.fit.panel.weeks[-1])

    @cached_property
    def _channels(self) -> tuple[str, ...]:
        if gone := set(self._rules.baseline) - set(self.fit.panel.paid):
            raise InputError(f"The data no longer have {', '.join(sorted(gone))}.")
        return self.fit.panel.paid

    @cached_property
    def _planned(self) -> Floats:
        """(week, channel). A channel that began after the adoption has no budget."""
        planned, baseline = (
            np.zeros((len(self._weeks), len(self._channels))),
            cast(dict[str, Any], self._rules.baseline),
        )
        for name, own in baseline.items():
            planned[:, self._channels.index(name)] = (
                np.sum([*own.values()], axis=0) if isinstance(own, dict) else own
            )
        return planned

    @cached_property
    def _spent(self) -> Floats:
        """(past week, channel)."""
        panel = self.fit.panel
        return panel.spend[panel.weeks.isin(self._weeks)].sum(axis=1)[
            :, np.isin(panel.channels, self._channels)
        ]

    @cached_property
    def _projection(self) -> Projection:
        return Projection.of(self.fit, self._rules)

    @cached_property
    def _forecast(self) -> Floats:
        """(draw, week): what has happened, and then the rest of the adopted plan."""
        if self._passed.all():
            return actual_outcome(self.fit, self._weeks)[None]
        return self._projection.forecast(self._projection.outcome(self._projection.outlook.current))

    @cached_property
    def _replan(self) -> Plan | None:
        """Where spend so far has put the channels' ranges out of reach, only the move limits hold."""
        unranged = {
            name: {"floor": None, "cap": None}
            for name, own in self._rules.channels.items()
            if own.lock is None
        }
        for rules in () if self._passed.all() else (self._rules, self._rules.changed({"channels": unranged})):
            with suppress(InputError):
                return Planner.of(self._projection, rules).best()
        return None

    @property
    def _replanned(self) -> Floats:
        """(week left, channel)."""
        if self._replan is None:
            return self._planned[~self._passed]
        return self._replan.planned_path.sum(axis=1)[:, np.isin(self.fit.panel.channels, self._channels)]


def _typed(table: pd.DataFrame | None, columns: list[str]) -> pd.DataFrame:
    """Every run's table has the same types, rows or not, so that DuckDB can read them as one."""
    table = pd.DataFrame(columns=columns) if table is None else table[columns]
    return table.astype({name: _TYPES.get(name, "float64") for name in columns})
