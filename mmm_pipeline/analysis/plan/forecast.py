"""The forecast of the whole outcome under the current plan and another, and what it assumes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...model.control_forecast import control_forecast
from ...model.future import exposure_per_spend
from ...panel import Floats
from ..roas import expected
from .habit import habit_of
from .plan import Plan

_HABITS = {
    "seasonal": "last year's weeks, at today's level",
    "recent level": "its level in the last quarter",
    "new": "new, at its level since it began",
    "ended": "not running",
}
_NOTABLE_PRICE = 0.02


def goal_chance(forecast: Floats, goal: float | None) -> float:
    """The share of (draw, week) forecasts whose total reaches the goal."""
    return np.nan if goal is None else float((forecast.sum(axis=1) >= goal).mean())


def forecast_tables(plan: Plan, interval: float) -> dict[str, pd.DataFrame]:
    """`forecast` and `forecast_summary`. Both cover all the plan's weeks, those that have passed too."""
    projection, settings, dates = plan.projection, plan.settings, plan.projection.outlook.dates
    spent = dates.so_far(plan.fit.panel.spend).sum(axis=(1, 2))
    forecasts = {
        "current": (plan.current_path, projection.forecast(projection.outcome(plan.current_path))),
        "planned": (plan.planned_path, plan.forecast),
    }
    weeks, totals = [], []
    for name, (path, draws) in forecasts.items():
        spend, total = np.append(spent, path.sum(axis=(1, 2))), draws.sum(axis=1)
        columns = {"plan": name, "week": dates.whole, "spend": spend, **expected("outcome", draws, interval)}
        weeks.append(pd.DataFrame(columns | {"actual": dates.whole < dates.origin}))
        totals.append(
            {
                "plan": name,
                "start": dates.whole[0],
                "end": dates.last_day,
                "spend": spend.sum(),
                **expected("outcome", total, interval),
                **expected("profit", (settings.margin or np.nan) * total - spend.sum(), interval),
                "goal": settings.goal or np.nan,
                "goal_chance": goal_chance(draws, settings.goal),
            }
        )
    return {"forecast": pd.concat(weeks, ignore_index=True), "forecast_summary": pd.DataFrame(totals)}


def assumptions_table(plan: Plan) -> pd.DataFrame:
    rows = [*_spend_assumptions(plan), *_price_assumptions(plan), *_control_assumptions(plan)]
    return pd.DataFrame(rows, columns=["kind", "name", "assumption", "value"])


def _spend_assumptions(plan: Plan) -> Iterator[tuple[str, str, str, float]]:
    panel, baseline = plan.fit.panel, plan.settings.baseline
    for name in panel.paid:
        channel = panel.channels.index(name)
        if isinstance(baseline, dict) and name in baseline:
            words = "your own plan"
        else:
            words = (
                "the latest weeks again" if baseline == "latest" else _HABITS[habit_of(panel).bases[channel]]
            )
        yield "spend", name, words, plan.current[channel]


def _price_assumptions(plan: Plan) -> Iterator[tuple[str, str, str, float]]:
    design, outlook = plan.fit.design, plan.projection.outlook
    today, usual = exposure_per_spend(design).sum(axis=0), design.media.exposure_per_spend.sum(axis=1)
    for channel, name in enumerate(design.panel.channels):
        if name in plan.settings.prices:
            yield (
                "price",
                name,
                "your prices, against today's",
                outlook.prices[outlook.dates.left, 0, channel].mean(),
            )
        elif today[channel] and abs(change := usual[channel] / today[channel] - 1) > _NOTABLE_PRICE:
            words = (
                f"today's, which is {abs(change):.0%} {'above' if change > 0 else 'below'} the last year's"
            )
            yield "price", name, words, 1.0


def _control_assumptions(plan: Plan) -> Iterator[tuple[str, str, str, float]]:
    panel, outlook = plan.fit.panel, plan.projection.outlook
    if (values := plan.projection.coming(plan.current_path).control_values) is None:
        return
    left = outlook.dates.left
    given = (~np.isnan(outlook.known[left])).all(axis=1).sum(axis=0)
    for control, (name, rule) in enumerate(zip(panel.controls, control_forecast(panel).rules, strict=True)):
        words = f"forecast: {rule}"
        if given[control] == len(outlook.dates.weeks):
            words = "given"
        elif not np.isnan(outlook.known[left, :, control]).all():
            words = f"given in part, and otherwise {words}"
        yield "control", name, words, values[left, :, control].mean()
