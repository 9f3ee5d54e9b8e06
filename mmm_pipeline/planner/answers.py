"""A priced plan in words and tables, alone or beside others."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ..report.blocks import Run, rows_of
from ..report.summary import Point, Row
from ..report.wording import ABSENT, Units, chance, counted, day, percent


class Cell(NamedTuple):
    figure: str
    range: str = ""


class Line(NamedTuple):
    title: str
    cells: list[Cell]


class Comparison(NamedTuple):
    """A column for each plan."""

    names: list[str]
    totals: list[Line]
    channels: list[Line]
    under_way: bool


def answer_points(priced: Run) -> list[Point]:
    units, summary, forecast = priced.units, _summary(priced), _forecast(priced, "planned")
    extra, spend = summary["planned_spend"] - summary["current_spend"], units.money(summary["current_spend"])
    against = "The same as the current plan."
    if abs(extra) > 1e-6 * summary["current_spend"]:
        share = percent(extra / (summary["current_spend"] or float("nan")), signed=True)
        against = f"{units.money(extra, signed=True)} ({share}) on the current plan's {spend}."
    if summary["weeks_passed"]:
        passed = counted(summary["weeks_passed"], "week")
        against += f" {units.money(summary['spent'])} more went in the {passed} so far."
    likely = units.likely(forecast, "outcome", units.outcome)
    gain = _change(units, summary, f"Change in {units.outcome_name}", "gain", units.outcome_change)
    later = f" Includes {units.outcome_change(summary['gain_after'])} after the last week."
    points = [
        Point(
            "Spend" + " to come" * bool(summary["weeks_passed"]),
            units.money(summary["planned_spend"]),
            against,
        ),
        Point(
            f"{units.outcome_title} forecast",
            units.outcome(forecast["outcome"]),
            f"{likely} Current plan: {units.outcome(summary['current_forecast'])}.",
        ),
        gain._replace(detail=gain.detail + later * bool(summary["gain_after"])),
        _profit(units, summary),
    ]
    if pd.notna(summary["goal"]):
        goal, current = units.outcome(summary["goal"]), chance(summary["current_goal_chance"])
        detail = f"Of reaching {goal}. Current plan: {current}."
        points.append(Point("Chance of the goal", chance(summary["goal_chance"]).capitalize(), detail))
    return points


def comparison(plans: Mapping[str, Run]) -> Comparison:
    """The current plan comes first, if all are set against the same one."""
    columns = [(name, each, "planned") for name, each in plans.items()]
    first = next(iter(plans.values()))
    units = first.units
    if share_current_plan(list(plans.values())):
        columns.insert(0, ("Current plan", first, "current"))
    lines = [dict(_totals(priced, plan)) for _, priced, plan in columns]
    every = [Line(title, [each.get(title, Cell("")) for each in lines]) for title in lines[-1]]
    totals = [line for line in every if any(cell.figure not in ("", ABSENT) for cell in line.cells)]
    spends = [priced.tables["plan"].set_index("channel")[f"{plan}_spend"] for _, priced, plan in columns]
    channels = [Line(name, [Cell(units.in_full(each[name])) for each in spends]) for name in spends[0].index]
    return Comparison(
        [name for name, *_ in columns],
        totals,
        channels,
        any(_summary(each)["weeks_passed"] for each in plans.values()),
    )


def share_current_plan(plans: list[Run]) -> bool:
    keys = ["start", "end", "current_spend", "current_forecast"]
    return all(
        each.tables["plan_summary"][keys].equals(plans[0].tables["plan_summary"][keys]) for each in plans
    )


def _totals(priced: Run, plan: str) -> Iterator[tuple[str, Cell]]:
    units, summary, forecast = priced.units, _summary(priced), _forecast(priced, plan)

    def with_range(row: Row, key: str, *, money: bool = False, signed: bool = False) -> Cell:
        say = units.money if money else units.outcome
        low, high = (say(row[f"{key}_{end}"], signed=signed) for end in ("low", "high"))
        figure = units.in_full(row[key], signed=signed, money=money or not units.counts)
        return Cell(figure, f"{low} to {high}" if low != high else "")

    yield "Dates", Cell(day(forecast["start"]), f"to {day(forecast['end'])}")
    yield "Spend", Cell(units.in_full(forecast["spend"]))
    yield "of which already spent", Cell(units.in_full(summary["spent"]) if summary["weeks_passed"] else "")
    yield f"{units.outcome_title} forecast", with_range(forecast, "outcome")
    yield "Profit after media", with_range(forecast, "profit", money=True)
    if plan == "planned":
        goal = f"of {units.outcome(forecast['goal'])}" * bool(pd.notna(forecast["goal"]))
        yield "Chance of the goal", Cell(chance(forecast["goal_chance"]), goal)
        yield f"Change in {units.outcome_name}", with_range(summary, "gain", signed=True)
        yield (
            "of which after the last week",
            Cell(units.in_full(summary["gain_after"], signed=True, money=not units.counts)),
        )
        yield "Change in profit", with_range(summary, "profit_gain", money=True, signed=True)
        yield "Chance of less profit", Cell(chance(summary["profit_loss_chance"]))
    elif pd.notna(forecast["goal"]):
        yield (
            "Chance of the goal",
            Cell(chance(forecast["goal_chance"]), f"of {units.outcome(forecast['goal'])}"),
        )


def _change(units: Units, summary: Row, title: str, key: str, say: Callable[[Any], str]) -> Point:
    if summary[f"{key}_low"] == summary[f"{key}_high"] == 0:
        return Point(title, "None", "This is the current plan.")
    return Point(title, say(summary[key]), units.likely(summary, key, say))


def _profit(units: Units, summary: Row) -> Point:
    title = "Change in profit"
    if pd.isna(summary["profit_gain"]):
        return Point(title, ABSENT, "Type a margin to see it.")
    point = _change(units, summary, title, "profit_gain", lambda value: units.money(value, signed=True))
    if point.figure == "None":
        return point
    return point._replace(
        detail=f"{point.detail} Chance that it falls: {chance(summary['profit_loss_chance'])}."
    )


def _summary(priced: Run) -> Row:
    return rows_of(priced.tables["plan_summary"])[0]


def _forecast(priced: Run, plan: str) -> Row:
    return next(row for row in rows_of(priced.tables["forecast_summary"]) if row["plan"] == plan)
