"""All that a run says about the plan: its tables and its checks."""

import numpy as np
import pandas as pd

from ...config import Settings
from ...config.plan import PlanSettings
from ...model import Fit
from ...results import Check, Findings
from ..roas import expected
from .curves import frontier_table, ranking_table, response_table
from .pacing import pacing_findings
from .plan import Plan
from .planner import make_plan
from .refusals import amount
from .tables import paid, plan_tables

_FAR_BEYOND = 0.05  # of a channel's planned spend


def plan_findings(calibrated: Fit, naive: Fit, settings: Settings) -> Findings:
    """The recommended plan and its forecast, the cost of the naive model's plan, the curves, and pacing."""
    rules = own_rules(settings)
    plan = make_plan(calibrated, rules)
    # With the same limits the two plans differ only in what they believe.
    naive_plan = make_plan(naive, rules, tested=plan.tested)
    findings = describe(plan, settings.interval)
    tables = dict(findings.tables)
    tables["plan"] = tables["plan"].assign(naive_planned_spend=naive_plan.planned[paid(plan)])
    naive_gain = plan.projection.gain(naive_plan.planned_path)
    cost = plan.gain - naive_gain - rules.price * (plan.planned.sum() - naive_plan.planned.sum())
    tables["plan_summary"] = tables["plan_summary"].assign(
        naive_claimed_gain=naive_plan.gain.mean(),
        **expected("naive_gain", naive_gain, settings.interval),
        **expected("naive_cost", cost, settings.interval),
    )
    tables["frontier"] = frontier_table(plan, settings.interval)
    tables["response_curves"] = response_table(plan, naive, settings.interval)
    tables["ranking"] = ranking_table(calibrated)
    return Findings.join(
        [Findings(tables, findings.checks), pacing_findings(calibrated, rules, settings.interval)]
    )


def own_rules(settings: Settings) -> PlanSettings:
    """The plan's settings without its scenarios, and with the project's margin unless it has its own."""
    return settings.plan.changed({"margin": settings.plan.margin or settings.margin})


def describe(plan: Plan, interval: float) -> Findings:
    tables = plan_tables(plan, interval)
    future = () if plan.settings.future is None else (_future_check(plan),)
    return Findings(tables, (_plan_check(plan), _range_check(tables["plan"]), *future))


def _plan_check(plan: Plan) -> Check:
    settings = plan.settings
    if not plan.target_met:
        aim = f"target of {settings.target:g}" if settings.target else f"goal of {amount(settings.goal or 0)}"
        return Check("plan", "review", f"The limits or the evidence stop the plan short of its {aim}.")
    if plan.move_share == 0:
        detail = (
            f"The best-looking move has a {plan.full_loss_chance:.0%} chance of losing, and "
            f"{settings.max_loss_chance:.0%} is allowed, so the plan keeps the current mix."
        )
    elif plan.verdict == "move":
        detail = (
            f"The plan is within its limits, and does worse than the current mix at its budget with a chance of "
            f"{plan.mix_loss_chance:.0%}."
        )
    elif np.isnan(plan.full_loss_chance):
        detail = "The plan was priced as it is, and not optimised."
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


def _future_check(plan: Plan) -> Check:
    """A value that lies further outside the record than the record is wide may be in other units."""
    panel, outlook, problems = plan.fit.panel, plan.projection.outlook, []
    known = outlook.known[: outlook.dates.stop]
    if np.isnan(known).all():
        problems.append(
            "plan.future has no value for any week up to the plan's end, so every control is forecast."
        )
    for control, name in enumerate(panel.controls):
        assert panel.control_values is not None
        low, high, given = (
            panel.control_values[..., control].min(),
            panel.control_values[..., control].max(),
            known[..., control],
        )
        if len(far := given[(given < 2 * low - high) | (given > 2 * high - low)]):
            problems.append(
                f'plan.future gives "{name}" the value {far[0]:g}, and the data have {low:g} to {high:g}. Check its '
                "units: the forecast there is a guess."
            )
    return Check.of(
        "plan_future", problems, "The known future values are within or near the range on record."
    )
