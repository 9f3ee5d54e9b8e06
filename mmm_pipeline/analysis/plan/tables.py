"""A plan as tables. Every figure is a posterior mean, so that parts add up to their totals."""

import numpy as np
import pandas as pd

from ...config.plan import BASELINE_RULES
from ...panel import Floats
from ..periods import period_names
from ..roas import expected
from .forecast import assumptions_table, forecast_tables, goal_chance
from .habit import timing
from .plan import Plan
from .ranges import BINDING

_NUDGE = 0.01


def plan_tables(plan: Plan, interval: float) -> dict[str, pd.DataFrame]:
    paths, weeks = (plan.current_path, plan.projection.demand.served(plan.planned_path)), _week_table(plan)
    before, after = plan.projection.outcome(plan.current_path).by_place, plan.outcome.by_place
    steps = np.array([_nudge(plan, path) for path in paths])
    rises = np.array(
        [plan.projection.unbounded(path + step).by_place for path, step in zip(paths, steps, strict=True)]
    )
    rises, money = rises - [before, after], steps.sum(axis=1)
    marginal = per_money(rises.sum(axis=2), money.sum(axis=1)[:, None])
    tables = {
        "plan_summary": _summary(plan, interval),
        "plan": _channel_table(plan, marginal, (after - before).sum(axis=1), interval),
        "plan_months": _month_table(weeks),
        "plan_weeks": weeks,
        **forecast_tables(plan, interval),
        "plan_assumptions": assumptions_table(plan),
    }
    if plan.settings.by_geo:
        tables["plan_geos"] = _geo_table(
            plan, per_money(rises.mean(axis=1), money), (after - before).mean(axis=0)
        )
    return tables


def gain_columns(plan: Plan, interval: float) -> dict[str, object]:
    """What a plan gains and risks, as its summary and the frontier both give it."""
    margin, extra = plan.settings.margin, plan.planned.sum() - plan.current.sum()
    profit = (margin or np.nan) * plan.gain - extra
    return {
        **expected("gain", plan.gain, interval),
        "budget_gain": (plan.gain - plan.mix_gain).mean(),
        **expected("mix_gain", plan.mix_gain, interval),
        **expected("profit_gain", profit, interval),
        "loss_chance": plan.loss_chance,
        "mix_loss_chance": plan.mix_loss_chance,
        "profit_loss_chance": (profit < 0).mean() if margin else np.nan,
        "goal_chance": goal_chance(plan.forecast, plan.settings.goal),
    }


def paid(plan: Plan) -> np.ndarray:
    return np.isin(plan.fit.panel.channels, plan.fit.panel.paid)


def per_money(outcome: Floats, money: Floats) -> Floats:
    return outcome / np.where(money > 0, money, np.inf)


def _nudge(plan: Plan, path: Floats) -> Floats:
    """A little more of each channel. One at zero has no share to go by, so it gets some of a usual week."""
    usual = np.abs(plan.fit.panel.spend).mean(axis=0).sum(axis=0)
    return _NUDGE * np.where(path.any(axis=(0, 1)), path, plan.timing * usual)


def _channel_table(plan: Plan, marginal: Floats, gain: Floats, interval: float) -> pd.DataFrame:
    channels = plan.fit.panel.channels
    weekly, seen = plan.planned_path.sum(axis=1), np.maximum(plan.fit.panel.spend.sum(axis=1), 0)
    ranges = plan.limits.ranges if plan.limits else ()
    columns = {
        "channel": channels,
        **_spend_columns(plan.current, plan.planned),
        "change_share": per_money(plan.planned - plan.current, plan.current),
        "evidence": [
            "unmeasured" if name in plan.fit.unmeasured else "tested" if name in plan.tested else "untested"
            for name in channels
        ],
        **expected("gain", gain, interval),
        **expected("marginal_roas_before", marginal[0], interval),
        **expected("marginal_roas_after", marginal[1], interval),
        "min_spend": plan.low,
        "max_spend": plan.high,
        "limit": [each.binding(plan.planned[i]) or "none" for i, each in enumerate(ranges)] or "none",
        "above_observed": np.maximum(weekly - seen.max(axis=0) * (1 + 1e-9), 0).sum(axis=0),
        "below_observed": np.maximum(seen.min(axis=0) * (1 - 1e-9) - weekly, 0).sum(axis=0),
    }
    return pd.DataFrame(columns)[paid(plan)].reset_index(drop=True)


def _summary(plan: Plan, interval: float) -> pd.DataFrame:
    settings, projection, dates = plan.settings, plan.projection, plan.projection.outlook.dates
    current, planned = plan.current.sum(), plan.planned.sum()
    before, nothing = (projection.outcome(path) for path in (plan.current_path, 0 * plan.current_path))
    added = [(each.total - nothing.total).mean() for each in (before, plan.outcome)]
    weekly_gain, forecast = (plan.outcome.weekly - before.weekly).mean(axis=0), projection.forecast(before)
    row = {
        "verdict": plan.verdict,
        "objective": settings.objective,
        "target": settings.target or np.nan,
        "target_met": plan.target_met,
        "start": dates.weeks[0],
        "end": dates.last_day,
        "weeks": len(dates.weeks),
        "weeks_passed": dates.passed,
        "spent": dates.so_far(plan.fit.panel.spend).sum(),
        "timing": settings.timing,
        "baseline": settings.baseline if settings.baseline in BASELINE_RULES else "own",
        "own_baseline": settings.baseline not in BASELINE_RULES,
        "current_spend": current,
        "planned_spend": planned,
        "moved": _moved(plan),
        **gain_columns(plan, interval),
        **_gain_by_kind_of_move(plan),
        "gain_in_period": weekly_gain[: dates.stop].sum(),
        "gain_after": weekly_gain[dates.stop :].sum(),
        "move_share": plan.move_share,
        "full_loss_chance": plan.full_loss_chance,
        "max_loss_chance": settings.max_loss_chance,
        "current_outcome": added[0],
        "planned_outcome": added[1],
        "roas_before": per_money(added[0], current),
        "roas_after": per_money(added[1], planned),
        "current_forecast": forecast.sum(axis=1).mean(),
        "planned_forecast": plan.forecast.sum(axis=1).mean(),
        "goal": settings.goal or np.nan,
        "current_goal_chance": goal_chance(forecast, settings.goal),
        "binding_limits": ", ".join(_binding_limits(plan)),
    }
    return pd.DataFrame([row])


def _moved(plan: Plan) -> float:
    """The money that the plan places otherwise than the current mix, among the things that it chooses."""
    change = plan.planned_path - plan.mix_path
    return float(
        np.abs(change.sum(axis=1) if plan.limits is None else plan.limits.layout.cells(change)).sum() / 2
    )


def _gain_by_kind_of_move(plan: Plan) -> dict[str, float]:
    """`mix_gain`, as the channels' totals are changed first, then their split by geo, and then their timing."""
    spread = timing(plan.fit.panel, plan.mix_path)
    by_channel = spread * plan.planned
    by_geo = per_money(spread, spread.sum(axis=0)) * plan.planned_path.sum(axis=0)
    short = [
        0.0
        if np.allclose(path, plan.planned_path, 1e-9, 0)
        else (plan.gain - plan.projection.gain(path)).mean()
        for path in ((by_channel, by_geo) if not plan.fit.panel.is_national else (by_channel,))
    ]
    return {
        "channel_gain": plan.mix_gain.mean() - short[0],
        "geo_gain": short[0] - short[-1],
        "timing_gain": short[-1],
    }


def _binding_limits(plan: Plan) -> list[str]:
    if (limits := plan.limits) is None:
        return []
    ceiling = () if plan.settings.fixes_budget else (limits.budget._replace(low=-np.inf),)
    sums = (*limits.groups, *(ceiling if plan.settings.objective != "target_outcome" else ()))
    cells = limits.layout.cells(plan.planned_path)
    return [each.name for each in sums if each.slack(cells) <= BINDING * cells.sum()]


def _spend_columns(current: Floats, planned: Floats) -> dict[str, Floats]:
    return {"current_spend": current, "planned_spend": planned, "change": planned - current}


def _week_table(plan: Plan) -> pd.DataFrame:
    weeks, names = plan.projection.outlook.dates.weeks, plan.fit.panel.paid
    spend = (path.sum(axis=1)[:, paid(plan)].ravel() for path in (plan.current_path, plan.planned_path))
    return pd.DataFrame(
        {"week": weeks.repeat(len(names)), "channel": names * len(weeks), **_spend_columns(*spend)}
    )


def _month_table(weeks: pd.DataFrame) -> pd.DataFrame:
    months = period_names(pd.DatetimeIndex(weeks["week"]), "month")
    by_month = weeks.assign(month=months, week=1).groupby(["month", "channel"], sort=False, as_index=False)
    return by_month.sum().rename(columns={"week": "weeks"})


def _geo_table(plan: Plan, marginal: Floats, gain: Floats) -> pd.DataFrame:
    panel = plan.fit.panel
    columns = {
        **_spend_columns(plan.current_path.sum(axis=0).ravel(), plan.planned_path.sum(axis=0).ravel()),
        "gain": gain.ravel(),
        "marginal_roas_before": marginal[0].ravel(),
        "marginal_roas_after": marginal[1].ravel(),
    }
    index = pd.MultiIndex.from_product([panel.geos, panel.channels], names=["geo", "channel"])
    return pd.DataFrame(columns, index)[np.tile(paid(plan), len(panel.geos))].reset_index()
