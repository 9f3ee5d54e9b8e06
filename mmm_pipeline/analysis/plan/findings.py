"""A plan as tables and checks."""

import numpy as np
import pandas as pd

from ...config import Settings
from ...config.plan import PlanSettings
from ...model import Fit
from ...panel import Floats
from ...results import Check, Findings
from ..roas import summarise
from .curves import frontier_table, ranking_table, response_table
from .limits import BINDING, amount
from .planner import Plan, make_plan
from .surface import outcomes

_NUDGE = 0.01
_FAR_BEYOND = 0.05  # of a channel's planned spend


def plan_findings(calibrated: Fit, naive: Fit, settings: Settings) -> Findings:
    """The recommended plan, the cost of the naive model's plan, the frontier and the curves."""
    rules = own_rules(settings)
    plan = make_plan(calibrated, rules)
    # With the same limits the two plans differ only in what they believe.
    naive_plan = make_plan(naive, rules, tested=plan.tested)
    findings = describe(plan, settings.interval)
    tables = dict(findings.tables)
    tables["plan"] = tables["plan"].assign(naive_planned_spend=naive_plan.planned[_paid(plan)])
    naive_gain = naive_plan.gain_under(calibrated)
    cost = plan.gain - naive_gain - rules.price * (plan.planned.sum() - naive_plan.planned.sum())
    tables["plan_summary"] = tables["plan_summary"].assign(
        naive_claimed_gain=naive_plan.gain.mean(),
        **_expected("naive_gain", naive_gain, settings.interval),
        **_expected("naive_cost", cost, settings.interval),
    )
    tables["frontier"] = frontier_table(plan, settings.interval)
    tables["response_curves"] = response_table(plan, naive, settings.interval)
    tables["ranking"] = ranking_table(calibrated)
    return Findings(tables, findings.checks)


def own_rules(settings: Settings) -> PlanSettings:
    """The plan's settings without its scenarios, and with the project's margin unless it has its own."""
    return settings.plan.changed({"margin": settings.plan.margin or settings.margin})


def describe(plan: Plan, interval: float) -> Findings:
    """The tables `plan`, `plan_summary` and `plan_weeks`, and `plan_geos` for a per-geo plan."""
    limits, panel = plan.limits, plan.fit.panel
    ends = np.array([limits.current, plan.cells])
    # A channel at zero has no one percent to nudge by.
    usual = np.resize(np.abs(panel.spend).mean(axis=0).sum(axis=0), len(limits.split)) * limits.split
    running = np.tile(limits.by_channel(ends) > 0, len(limits.split) // len(panel.channels))
    steps = _NUDGE * np.where(running, ends, usual)
    points = np.vstack([ends, ends + steps, [plan.mix, 0 * plan.mix]])
    before, after, before_more, after_more, mix, nothing = outcomes(plan.fit, plan.timing, points)
    rises = np.array([before_more - before, after_more - after])
    marginal = _per_money(limits.by_channel(rises), limits.by_channel(steps)[:, None])
    table = _channel_table(plan, marginal, limits.by_channel(after - before), interval)
    totals = (np.array([before, after, mix]) - nothing).sum(axis=-1)
    tables = {
        "plan_summary": _summary(plan, totals, interval),
        "plan": table,
        "plan_weeks": _week_table(plan),
    }
    if plan.settings.by_geo:
        tables["plan_geos"] = _geo_table(
            plan, _per_money(rises.mean(axis=1), steps), (after - before).mean(axis=0)
        )
    return Findings(tables, (_plan_check(plan), _range_check(table)))


def _paid(plan: Plan) -> np.ndarray:
    return np.isin(plan.fit.panel.channels, plan.fit.panel.paid)


def _per_money(outcome: Floats, money: Floats) -> Floats:
    return outcome / np.where(money > 0, money, np.inf)


def _expected(name: str, draws: Floats, interval: float) -> dict[str, Floats]:
    """The mean, which is what a plan maximises and what adds up over channels, with the interval."""
    return summarise(name, draws, interval) | {name: draws.mean(axis=0)}


def _channel_table(plan: Plan, marginal: Floats, gain: Floats, interval: float) -> pd.DataFrame:
    channels = plan.fit.panel.channels
    weekly, seen = plan.planned_path.sum(axis=1), np.maximum(plan.fit.panel.spend.sum(axis=1), 0)
    columns = {
        "channel": channels,
        "current_spend": plan.current,
        "planned_spend": plan.planned,
        "change": plan.planned - plan.current,
        "change_share": _per_money(plan.planned - plan.current, plan.current),
        "evidence": [
            "unmeasured" if name in plan.fit.unmeasured else "tested" if name in plan.tested else "untested"
            for name in channels
        ],
        **_expected("gain", gain, interval),
        **_expected("marginal_roas_before", marginal[0], interval),
        **_expected("marginal_roas_after", marginal[1], interval),
        "min_spend": plan.low,
        "max_spend": plan.high,
        "limit": [
            each.binding(spend) or "none"
            for each, spend in zip(plan.limits.ranges, plan.planned, strict=True)
        ],
        "above_observed": np.maximum(weekly - seen.max(axis=0) * (1 + 1e-9), 0).sum(axis=0),
        "below_observed": np.maximum(seen.min(axis=0) * (1 - 1e-9) - weekly, 0).sum(axis=0),
    }
    return pd.DataFrame(columns)[_paid(plan)].reset_index(drop=True)


def _summary(plan: Plan, outcome: Floats, interval: float) -> pd.DataFrame:
    """`outcome` is what the current plan, the new one and the current mix add to no spend, by draw."""
    before, after, mix = outcome
    settings, current, planned = plan.settings, plan.current.sum(), plan.planned.sum()
    start = plan.fit.panel.weeks[-1] + pd.Timedelta(weeks=1)
    sums = (
        *plan.limits.groups,
        *(() if settings.fixes_budget else (plan.limits.budget._replace(low=-np.inf),)),
    )
    profit = (settings.margin or np.nan) * (after - before) - (planned - current)
    row = {
        "verdict": plan.verdict,
        "objective": settings.objective,
        "target": settings.target or np.nan,
        "target_met": plan.target_met,
        "start": start,
        "end": start + pd.Timedelta(days=7 * settings.weeks - 1),
        "weeks": settings.weeks,
        "own_baseline": settings.baseline is not None,
        "scaled_limits": settings.scale_limits,
        "current_spend": current,
        "planned_spend": planned,
        "moved": np.abs(plan.cells - plan.mix).sum() / 2,
        **_expected("gain", after - before, interval),
        **_expected("mix_gain", after - mix, interval),
        **_expected("profit_gain", profit, interval),
        "loss_chance": plan.loss_chance,
        "move_share": plan.move_share,
        "full_loss_chance": plan.full_loss_chance,
        "max_loss_chance": settings.max_loss_chance,
        "current_outcome": before.mean(),
        "planned_outcome": after.mean(),
        "roas_before": _per_money(before.mean(), current),
        "roas_after": _per_money(after.mean(), planned),
        "binding_limits": ", ".join(
            each.name for each in sums if each.slack(plan.cells) <= BINDING * planned
        ),
    }
    return pd.DataFrame([row])


def _week_table(plan: Plan) -> pd.DataFrame:
    panel, paid = plan.fit.panel, _paid(plan)
    weeks = pd.date_range(panel.weeks[-1], periods=plan.settings.weeks + 1, freq="7D")[1:]
    columns = {
        "current_spend": plan.current_path.sum(axis=1)[:, paid].ravel(),
        "planned_spend": plan.planned_path.sum(axis=1)[:, paid].ravel(),
    }
    return pd.DataFrame(
        columns, pd.MultiIndex.from_product([weeks, panel.paid], names=["week", "channel"])
    ).reset_index()


def _geo_table(plan: Plan, marginal: Floats, gain: Floats) -> pd.DataFrame:
    panel = plan.fit.panel
    columns = {
        "current_spend": plan.limits.current,
        "planned_spend": plan.cells,
        "change": plan.cells - plan.limits.current,
        "gain": gain,
        "marginal_roas_before": marginal[0],
        "marginal_roas_after": marginal[1],
    }
    index = pd.MultiIndex.from_product([panel.geos, panel.channels], names=["geo", "channel"])
    return pd.DataFrame(columns, index)[np.tile(_paid(plan), len(panel.geos))].reset_index()


def _plan_check(plan: Plan) -> Check:
    if not plan.target_met:
        detail = f"The limits or the evidence stop the plan short of its target of {plan.settings.target:g}."
        return Check("plan", "review", detail)
    if plan.move_share == 0:
        detail = (
            f"The best-looking move has a {plan.full_loss_chance:.0%} chance of losing, and "
            f"{plan.settings.max_loss_chance:.0%} is allowed, so the plan keeps the current mix."
        )
    elif plan.verdict == "move":
        detail = f"The plan is within its limits, and its chance of losing is {plan.loss_chance:.0%}."
    else:
        detail = "No move within the limits improves on the current mix."
    return Check("plan", "pass", detail)


def _range_check(table: pd.DataFrame) -> Check:
    problems = [
        f"{row['channel']}: the plan goes {amount(row[column])} {words} weekly spend on record, where the "
        "curve is a guess."
        for row in table.to_dict("records")
        for column, words in (("above_observed", "above the highest"), ("below_observed", "below the lowest"))
        if row[column] > _FAR_BEYOND * row["planned_spend"]
    ]
    return Check.of("plan_range", problems, "Planned weekly spend stays within or near the range on record.")
