"""What `mmm plan` prints."""

import sys

import pandas as pd

from ..errors import InputError
from ..export import csv_text
from ..planning import Planning, WhatIf
from ..report.summary import certainty_point, gain_point, headline
from ..report.wording import Units, chance, day
from .console import notify, out, print_table


def show_plan(answer: WhatIf, frontier: bool, csv: bool) -> None:
    if csv:
        return _print_csv(
            answer.frontier if frontier else answer.plan if answer.geos is None else answer.geos
        )
    units, summary, channels = Units(answer.project.settings), answer.summary, answer.plan
    shown = channels[["channel", "current_spend", "planned_spend", "change"]].assign(
        before=units.shown(channels["marginal_roas_before"]),
        after=units.shown(channels["marginal_roas_after"]),
        limit=channels["limit"].replace("none", ""),
    )
    names = {
        "current_spend": "current",
        "planned_spend": "planned",
        "before": f"marginal {units.return_name}",
    }
    print_table(shown.rename(columns=names), f"{day(summary['start'])} to {day(summary['end'])}")
    if answer.geos is not None:
        print_table(answer.geos[["geo", "channel", "current_spend", "planned_spend", "change"]], "By geo")
    if summary["timing"] != "keep":
        months = answer.months.pivot(index="month", columns="channel", values="planned_spend")
        print_table(months.reset_index(names=" month"), "Planned spend by month")
    if frontier:
        columns = [
            "budget",
            "gain",
            "gain_low",
            "gain_high",
            "mix_gain",
            "profit_gain",
            "loss_chance",
            "goal_chance",
        ]
        print_table(answer.frontier[columns].dropna(axis="columns", how="all"), "Gain at other budgets")
    out.print(headline(summary, channels, units, answer.geos), style="bold")
    for point in (gain_point(summary, units), certainty_point(summary, channels)):
        out.print(f"{point.title}: {point.figure}. {point.detail}")
    for row in answer.forecast_summary.to_dict("records"):
        out.print(f"Forecast for the {row['plan'].replace('planned', 'new')} plan: {_forecast(row, units)}")
    if summary["binding_limits"]:
        out.print(f"Limits on sums that hold the plan: {summary['binding_limits']}.")
    return None


def show_pacing(planning: Planning, csv: bool) -> None:
    if planning.adopted is None:
        raise InputError(
            f"{planning.project.folder}: no plan has been adopted. Adopt one with: mmm plan --adopt"
        )
    findings, units = planning.pacing_findings(), Units(planning.project.settings)
    if findings.tables["pacing_summary"].empty:
        raise InputError(findings.checks[0].detail)
    notify(check.detail for check in findings.checks if check.status != "pass")
    if csv:
        return _print_csv(findings.tables["pacing_plan"])
    (row,) = findings.tables["pacing_summary"].to_dict("records")
    title = f"{day(row['start'])} to {day(row['end'])}, after {row['weeks_passed']} of {row['weeks']} weeks"
    print_table(findings.tables["pacing_channels"], title)
    out.print(
        f"So far: {units.money(row['spent'])} spent of {units.money(row['planned_to_date'])} planned, and "
        f"{units.outcome(row['outcome_to_date'])} where {units.outcome(row['expected_to_date'])} was expected."
    )
    out.print(f"Forecast for the whole plan: {_forecast(row, units)}")
    return None


def _forecast(row: dict[str, float], units: Units) -> str:
    outcome, low, high = (units.outcome(row[key]) for key in ("outcome", "outcome_low", "outcome_high"))
    words = f"{outcome}, {units.interval} likely between {low} and {high}."
    if pd.notna(row["goal"]):
        words += f" Chance of reaching {units.outcome(row['goal'])}: {chance(row['goal_chance'])}."
    return words


def _print_csv(table: pd.DataFrame) -> None:
    sys.stdout.buffer.write(csv_text(table).encode())
