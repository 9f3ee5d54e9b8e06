"""The plan, other budgets, and the curves behind them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..blocks import (
    Beside,
    Block,
    Column,
    Figure,
    Run,
    Text,
    beside_notes,
    figures,
    intervals,
    rows_of,
    table,
    words,
)
from ..charts import (
    BLUE,
    GREY,
    ORANGE,
    Mark,
    Series,
    Style,
    curve_chart,
    interval_charts,
    legend_of,
    panel_charts,
)
from ..summary import Row, missed_aim
from ..svg import INK, Chart
from ..wording import Units, chance, listed, number, percent

_CURRENT, _PLANNED = Style("Current plan", INK, "ring"), Style("Recommended plan", ORANGE, "diamond")
_SEEN, _UNSEEN = Style("Calibrated model", BLUE, "line"), Style("Beyond any spend on record", BLUE, "dashes")
_NAIVE = Style("Naive model", GREY, "line")


def plan(run: Run) -> Iterator[Block]:
    channels, summaries, units = run.get("plan"), run.get("plan_summary"), run.units
    if channels is None or summaries is None:
        return
    summary, channels = rows_of(summaries)[0], channels.sort_values("planned_spend", ascending=False)
    aim = Text(
        f"The plan seeks {_aim(summary, units)}. Marginal "
        f"{units.return_name} is "
        f"{'the cost of the next one' if units.counts else 'the return on the next unit of money'}, and is "
        "what decides a move: a channel with a good average can be saturated."
    )
    marginal = f"Marginal {units.return_name}"
    columns = [
        words("Channel", "channel"),
        *_spend_columns(units),
        figures("Change", "change_share", percent, signed=True),
        figures(f"Effect on {units.outcome_name}", "gain", units.outcome, signed=True),
        figures(f"{marginal} before", "marginal_roas_before", units.of_return),
        figures(f"{marginal} after", "marginal_roas_after", units.of_return),
        words("Limit reached", "limit", lambda rule: "" if rule == "none" else rule),
        Column("Weekly spend outside the record", lambda row: _beyond(row, units)),
        figures("Naive model's plan", "naive_planned_spend", units.money),
    ]
    yield table(channels, columns)
    notes = [aim]
    if summary["binding_limits"]:
        notes.append(Text(f"These limits on sums also hold the plan: {summary['binding_limits']}."))
    if "naive_cost" in summary:
        notes.append(Text(_naive_cost(summary, channels, units), "What a usual MMM would advise"))
    yield from beside_notes(_marginal_charts(run, channels), notes, "plan")
    if (by_geo := run.get("plan_geos")) is not None:
        columns = [words("Geo", "geo"), words("Channel", "channel"), *_spend_columns(units)]
        columns.append(figures("Change", "change", units.money, signed=True))
        yield table(
            by_geo.sort_values("change", key=abs, ascending=False),
            columns,
            "The plan by geo, largest move first",
        )


def budgets(run: Run) -> Iterator[Block]:
    units, frontier, summaries = run.units, run.get("frontier"), run.get("plan_summary")
    if frontier is not None and summaries is not None and len(frontier) > 1:
        summary = rows_of(summaries)[0]
        best = Style("Best plan at that budget", BLUE, "line")
        series = [
            Series(best, frontier["budget"], frontier["gain"], frontier["gain_low"], frontier["gain_high"]),
            Series(
                Style("Current mix", GREY, "dashes"),
                frontier["budget"],
                frontier.get("budget_gain", frontier["mix_gain"]),
            ),
            Series(_CURRENT, [summary["current_spend"]], [0.0]),
            Series(_PLANNED, [summary["planned_spend"]], [summary["gain"]]),
        ]
        title = f"Change in {units.outcome_name}, by total budget"
        chart = curve_chart(title, series, say_x=units.money, say_y=units.outcome)
        columns = [figures("Budget", "budget", units.money), *_gain_columns(units)]
        note = Text("The best plan at each budget, within the limits, against the current plan.")
        yield Beside([Figure(chart, "frontier")], [note, table(frontier, columns)])
    if (scenarios := run.get("scenarios")) is not None:
        yield Text(
            "Each is the plan with some of its settings changed, against its own current plan.", "Scenarios"
        )
        columns = [words("Scenario", "scenario"), Column("Advice", _advice, numeric=False)]
        columns += [figures("Budget", "planned_spend", units.money), *_gain_columns(units)]
        loses = figures("Chance of less profit", "profit_loss_chance", chance)
        yield table(scenarios, [*columns, loses])
    if (plans := run.get("scenario_plans")) is not None:
        columns = [words("Scenario", "scenario"), words("Channel", "channel"), *_spend_columns(units)]
        yield table(plans, columns, "Each scenario by channel")


def curves(run: Run) -> Iterator[Block]:
    points, channels, units = run.get("response_curves"), run.get("plan"), run.units
    if points is None or channels is None:
        return
    yield Text(
        f"Each chart sets the {units.outcome_name} added, carryover included, against spend over the "
        f"plan's weeks, on its own scales. The band is the {units.interval} interval."
    )
    series = {
        row["channel"]: _response_series(own, row)
        for row in rows_of(channels.sort_values("planned_spend", ascending=False))
        if len(own := points[points["channel"] == row["channel"]])
    }
    panels = panel_charts(series, say_x=units.money, say_y=units.outcome)
    yield Figure(
        legend_of([_SEEN, _UNSEEN, _NAIVE, _CURRENT, _PLANNED]), key="response_curves", panels=panels
    )
    if unmeasured := channels.loc[channels["evidence"] == "unmeasured", "channel"].tolist():
        yield Text(f"Too little spend to measure, and so no curve: {listed(unmeasured, 30)}.")


def _response_series(points: pd.DataFrame, channel: Row) -> list[Series]:
    spend, outcome, seen = points["spend"], points["outcome"], points["observed"]
    return [
        Series(_NAIVE, spend, points["naive_outcome"]),
        Series(_SEEN, spend, outcome.where(seen), points["outcome_low"], points["outcome_high"]),
        Series(_UNSEEN, spend, outcome.mask(seen & seen.shift(-1, fill_value=True))),
        *(
            Series(style, [channel[key]], [np.interp(channel[key], spend, outcome)])
            for style, key in ((_CURRENT, "current_spend"), (_PLANNED, "planned_spend"))
        ),
    ]


def _advice(scenario: Row) -> str:
    missed = f", but misses its {missed_aim(scenario)}"
    return str(scenario["verdict"]) + missed * (not scenario["target_met"])


def _marginal_charts(run: Run, channels: pd.DataFrame) -> list[Chart]:
    units, measured = run.units, channels[channels["evidence"] != "unmeasured"]
    marks: list[Mark] = run.return_marks(measured, "marginal_roas_before", _CURRENT._replace(colour=GREY))
    marks += run.return_marks(measured, "marginal_roas_after", _PLANNED._replace(colour=BLUE))
    return interval_charts(
        f"Marginal {units.return_name}, with {units.interval} intervals",
        measured["channel"].tolist(),
        marks,
        say=units.shown_number,
        line=("Break-even", units.break_even) if units.break_even else None,
        may_be_log=True,
    )


def _spend_columns(units: Units) -> list[Column]:
    return [
        figures("Current", "current_spend", units.money),
        figures("Planned", "planned_spend", units.money),
    ]


def _gain_columns(units: Units) -> list[Column]:
    return [
        intervals(f"Change in {units.outcome_name}", "gain", lambda value: units.outcome(value, signed=True)),
        figures("Change in profit", "profit_gain", units.money, signed=True),
    ]


def _beyond(row: Row, units: Units) -> str:
    sides = ((side, row[f"{side}_observed"]) for side in ("above", "below"))
    return ", ".join(f"{units.money(amount)} {side}" for side, amount in sides if amount > 0)


def _aim(summary: Row, units: Units) -> str:
    most, target = f"the most {units.outcome_name}", number(summary["target"])
    return {
        "outcome": f"{most} for the budget",
        "cautious": f"{most} for the budget, with extra weight on the worst cases",
        "profit": "the most profit after margin, with a free budget",
        "target_roas": f"{most} at a ROAS of at least {target}",
        "target_cpa": f"{most} at a CPA of at most {units.money(summary['target'])}",
        "target_marginal_roas": f"a marginal ROAS of {target} in every channel",
        "target_outcome": f"the least spend that reaches {units.outcome(summary.get('goal', np.nan))}",
    }[summary["objective"]]


def _naive_cost(summary: Row, channels: pd.DataFrame, units: Units) -> str:
    if (channels["naive_planned_spend"] - channels["planned_spend"]).abs().sum() <= 0.002 * summary[
        "planned_spend"
    ]:
        return "The naive model, which takes history at face value, recommends much the same plan."
    claimed, real = (units.outcome(summary[key], signed=True) for key in ("naive_claimed_gain", "naive_gain"))
    cost, low, high = (
        units.outcome(-summary[f"naive_cost{end}"], signed=True) for end in ("", "_high", "_low")
    )
    net = ", net of the change in spend" * (summary["objective"] in ("profit", "target_marginal_roas"))
    return (
        f"The naive model takes history at face value. Under the same limits, its plan promises {claimed} "
        f"{'' if units.counts else 'in '}{units.outcome_name}, but by the calibrated model it brings {real}. "
        f"Following it in place of the recommended plan would mean {cost} ({low} to {high}){net}."
    )
