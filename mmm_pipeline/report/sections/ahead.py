"""The weeks to come: the forecast, the calendar, and progress against an adopted plan."""

from collections.abc import Iterator

import pandas as pd

from ..blocks import (
    ROWS_AT_A_GLANCE,
    Beside,
    Block,
    Figure,
    Points,
    Run,
    Text,
    crossed,
    figures,
    intervals,
    rows_of,
    table,
    words,
)
from ..charts import BLUE, GREY, Series, Style, curve_chart
from ..summary import Point, Row
from ..svg import INK, Chart
from ..wording import chance, counted, day, period_name

_ACTUAL = Style("Actual", INK, "dot")


def forecast(run: Run) -> Iterator[Block]:
    if (totals := run.get("forecast_summary")) is None or run.get("forecast") is None:
        return
    units, names = run.units, {"current": "Current", "planned": "Recommended"}
    columns = [
        words("Plan", "plan", names.__getitem__),
        intervals(units.outcome_title, "outcome", units.outcome),
        figures(f"Chance of {units.outcome(totals['goal'].iloc[0])}", "goal_chance", chance),
    ]
    notes: list[Block] = [table(totals, columns)]
    if (summaries := run.get("plan_summary")) is not None and (later := summaries["gain_after"].iloc[0]):
        notes.append(
            Text(
                f"Media goes on working: {units.outcome(later, signed=True)} of the plan's effect comes after "
                "its last week, and so is not in this forecast."
            )
        )
    yield Beside([Figure(forecast_chart(run, "Recommended plan"), "forecast")], [*notes, *assumptions(run)])


def forecast_chart(run: Run, name: str) -> Chart:
    """`name` is that of the plan which is set beside the current one."""
    weeks, units = run.tables["forecast"], run.units
    ahead = weeks[~weeks["actual"]]
    current, planned = (ahead[ahead["plan"] == plan] for plan in ("current", "planned"))
    past = weeks[weeks["actual"] & (weeks["plan"] == "planned")]
    series = [
        Series(Style("Current plan", GREY, "dashes"), current["week"], current["outcome"]),
        _band(Style(name, BLUE, "line" if len(planned) > 1 else "dot"), planned, "outcome"),
        *([Series(_ACTUAL, past["week"], past["outcome"])] if len(past) else []),
    ]
    title = f"Weekly {units.outcome_name}, with its {units.interval} range"
    return curve_chart(title, series, say_y=units.outcome)


def assumptions(run: Run) -> Iterator[Block]:
    if (assumed := run.get("plan_assumptions")) is not None:
        columns = [words("For", "name"), words("Its", "kind"), words("Is taken to be", "assumption")]
        yield table(assumed, columns, "What the forecast assumes")


def calendar(run: Run) -> Iterator[Block]:
    if (months := run.get("plan_months")) is None:
        return
    money = run.units.money
    planned, change, current = (
        months.pivot(index="channel", columns="month", values=key)
        for key in ("planned_spend", "change", "current_spend")
    )
    order = planned.sum(axis=1).sort_values(ascending=False).index
    weeks = months.groupby("month")["weeks"].first()
    said = pd.concat([planned.loc[order], planned.sum().to_frame("All channels").T]).map(money)
    shades = (change / current.where(current > 0, planned)).loc[order].clip(-0.5, 0.5)
    yield Text("Recommended spend. Blue is more than in the current plan, and orange is less.")
    yield from crossed(
        "Channel",
        said.rename(columns=lambda month: f"{period_name(month)} ({counted(weeks[month], 'week')})"),
        shades.reset_index(drop=True).reindex(range(len(said))),
    )


def pacing(run: Run) -> Iterator[Block]:
    if (summaries := run.get("pacing_summary")) is None:
        return
    units, summary, weeks = run.units, rows_of(summaries)[0], run.tables["pacing_weeks"]
    name = f'"{summary["name"]}"' if summary.get("name") else "The adopted plan"
    yield Text(
        f"{name} runs from {day(summary['start'])} to {day(summary['end'])}. The data cover "
        f"{summary['weeks_passed']} of its {counted(summary['weeks'], 'week')}."
    )
    yield Points(_pacing_points(run, summary))
    seen, ahead = weeks.dropna(subset="actual"), weeks[weeks["actual"].isna()]
    series = [_band(Style("Expected when adopted", GREY, "dashes"), weeks, "expected")]
    if len(seen):
        series += [Series(_ACTUAL, seen["week"], seen["actual"])]
        series += [Series(Style("Forecast now", BLUE, "line"), ahead["week"], ahead["outcome"])] * bool(
            len(ahead)
        )
    columns = [
        words("Channel", "channel"),
        figures("Planned so far", "planned_to_date", units.money),
        figures("Spent", "spent", units.money),
        figures("Planned for the rest", "planned_left", units.money),
        figures("Advised for the rest", "replanned_left", units.money),
    ]
    chart = curve_chart(f"Weekly {units.outcome_name}", series, say_y=units.outcome)
    channels = run.tables["pacing_channels"]
    by_channel = table(channels, columns, "By channel" * (len(channels) > ROWS_AT_A_GLANCE))
    yield Beside([Figure(chart, "pacing")], [by_channel])


def saved_scenarios(run: Run) -> Iterator[Block]:
    if (saved := run.get("saved_scenarios")) is None:
        return
    units = run.units
    yield Text(
        "The plans that people saved in the planner, priced again by this run against the current plan."
    )
    columns = [
        words("Scenario", "scenario"),
        figures("Spend", "planned_spend", units.money),
        figures("Forecast", "planned_forecast", units.outcome),
        figures("When saved", "forecast_when_saved", units.outcome),
        intervals(f"Change in {units.outcome_name}", "gain", units.outcome_change),
        figures("Change in profit", "profit_gain", units.money, signed=True),
        figures("Chance of its goal", "goal_chance", chance),
        words("Note", "note"),
    ]
    yield table(saved, columns)


def _pacing_points(run: Run, summary: Row) -> list[Point]:
    units, over = run.units, summary["status"] == "over"
    by_now, budget = units.money(summary["planned_to_date"]), units.money(summary["budget"])
    spent = f"Against {by_now} planned by now, and {budget} in all."
    points = [Point("Spent so far", units.money(summary["spent"]), spent)]
    if summary["weeks_passed"]:
        detail = f"Against {units.outcome(summary['expected_to_date'])} expected by now."
        points.append(
            Point(f"{units.outcome_title} so far", units.outcome(summary["outcome_to_date"]), detail)
        )
    if not over:
        detail = units.likely(summary, "outcome", units.outcome)
        detail += f" When adopted: {units.outcome(summary['adopted_outcome'])}."
        points.append(Point("Heading for", units.outcome(summary["outcome"]), detail))
    if pd.notna(goal := summary["goal"]) and over:
        verdict = "Reached" if summary["outcome_to_date"] >= goal else "Missed"
        points.append(Point("The goal", verdict, f"It was {units.outcome(goal)}."))
    elif pd.notna(goal):
        detail = (
            f"The goal is {units.outcome(goal)}. When adopted: {chance(summary['adopted_goal_chance'])}. "
            f"With the advised spend: {chance(summary['replanned_goal_chance'])}."
        )
        points.append(Point("Chance of the goal", chance(summary["goal_chance"]).capitalize(), detail))
    return points


def _band(style: Style, weeks: pd.DataFrame, key: str) -> Series:
    return Series(style, weeks["week"], weeks[key], weeks[f"{key}_low"], weeks[f"{key}_high"])
