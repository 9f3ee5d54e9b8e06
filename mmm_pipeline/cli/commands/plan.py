"""`mmm plan`."""

import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...errors import InputError
from ..console import ProjectFolder, err, notify, out, print_table

if TYPE_CHECKING:
    from ...planning import WhatIf

app = typer.Typer()

_PER_CHANNEL = "CHANNEL=AMOUNT"
# A channel's own name may hold an equals sign, so only what looks like money is taken for it.
_LIKE_MONEY = re.compile(r"(\W*\d[\d,.' ]*\D{0,3})?")


@app.command()
def plan(
    folder: ProjectFolder = Path(),
    budget: Annotated[
        str | None, typer.Option(help="A total such as 1200000, or a change such as +10%.")
    ] = None,
    weeks: Annotated[int | None, typer.Option(help="The plan's length.")] = None,
    objective: Annotated[
        str | None,
        typer.Option(help="outcome, cautious, profit, target_roas, target_cpa or target_marginal_roas."),
    ] = None,
    target: Annotated[float | None, typer.Option(help="The value that a target objective aims for.")] = None,
    margin: Annotated[
        float | None, typer.Option(help="Profit on each unit of the outcome; 0.4 is 40%.")
    ] = None,
    max_move: Annotated[float | None, typer.Option(help="For a tested channel; 0.3 is 30%.")] = None,
    max_move_untested: Annotated[float | None, typer.Option(help="For any other channel.")] = None,
    max_loss_chance: Annotated[float | None, typer.Option(help="Past this, keep the current mix.")] = None,
    floor: Annotated[
        list[str] | None, typer.Option(metavar=_PER_CHANNEL, help="Spend at least this.")
    ] = None,
    cap: Annotated[list[str] | None, typer.Option(metavar=_PER_CHANNEL, help="Spend at most this.")] = None,
    lock: Annotated[
        list[str] | None, typer.Option(metavar="CHANNEL[=AMOUNT]", help="Spend this, or else as now.")
    ] = None,
    baseline: Annotated[Path | None, typer.Option(help="A file with your own plan, to start from.")] = None,
    by_geo: Annotated[bool, typer.Option("--by-geo", help="Move money between geos too.")] = False,
    scenario: Annotated[str | None, typer.Option(help="Start from this scenario in mmm.yaml.")] = None,
    frontier: Annotated[
        bool, typer.Option("--frontier", help="Show the best gain at other budgets.")
    ] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print only the table, as CSV.")] = False,
    workbook: Annotated[Path | None, typer.Option(help="Also write the plan to this new .xlsx file.")] = None,
) -> None:
    """Answer a what-if from the published fit, with no refit. Options replace the settings under `plan`."""
    if workbook and workbook.suffix.lower() != ".xlsx":
        raise InputError(f'--workbook: "{workbook}" should end in .xlsx. For CSV, use --csv.')
    changes = _budget(budget) | {
        "weeks": weeks,
        "objective": objective and objective.replace("-", "_"),
        "target": target,
        "margin": margin,
        "max_move": max_move,
        "max_move_untested": max_move_untested,
        "max_loss_chance": max_loss_chance,
        "channels": _channel_limits(floor=floor, cap=cap, lock=lock) or None,
        "baseline": baseline and baseline.absolute(),
        "by_geo": by_geo or None,
    }
    from ...export import csv_text
    from ...planning import what_if

    answer = what_if(folder, scenario, **{key: value for key, value in changes.items() if value is not None})
    err.print(f"From run {answer.run_id}, with data to {answer.solution.fit.panel.last_day}.")
    if answer.summary["scaled_limits"] and not answer.project.settings.plan.scale_limits:
        notify(["The move limits apply around the current mix, scaled to fit this budget."])
    notify(check.detail for check in answer.checks if check.status != "pass")
    if workbook:
        _write_workbook(answer, workbook)
    if csv:
        table = answer.frontier if frontier else answer.plan if answer.geos is None else answer.geos
        sys.stdout.buffer.write(csv_text(table).encode())
    else:
        _show(answer, frontier)


def _budget(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    relative = text.endswith("%")
    amount = _amount(text.removesuffix("%"))
    if amount is None or relative != text.startswith(("+", "-")):
        raise InputError(
            f'--budget: "{text}" is neither a total such as 1200000 nor a change such as +10% or -10%.'
        )
    return {"budget_change": amount / 100} if relative else {"budget": amount}


def _channel_limits(**options: list[str] | None) -> dict[str, dict[str, Any]]:
    limits: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, texts in options.items():
        for text in texts or ():
            channel, _, written = text.rpartition("=")
            if channel and (amount := _amount(written)) is not None:
                limits[channel][key] = amount
            elif key == "lock" and not (channel and _LIKE_MONEY.fullmatch(written)):
                limits[text][key] = "current"
            else:
                raise InputError(
                    f'--{key}: "{text}" should be a channel and a plain number, such as tv=50000.'
                )
    return limits


def _amount(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _write_workbook(answer: "WhatIf", path: Path) -> None:
    from ...export import write_workbook

    if path.exists():
        raise InputError(f"{path} exists already. Give --workbook a new name, or remove the file.")
    try:
        write_workbook({**answer.findings.tables, "frontier": answer.frontier}, path)
    except OSError as error:
        raise InputError(f"{path}: the workbook cannot be written ({error.strerror}).") from error


def _show(answer: "WhatIf", frontier: bool) -> None:
    from ...report.summary import certainty_point, gain_point, headline
    from ...report.wording import Units, day

    units, summary, channels = Units(answer.project.settings), answer.summary, answer.plan
    shown = channels[["channel", "current_spend", "planned_spend", "change"]].assign(
        before=units.shown(channels["marginal_roas_before"]),
        after=units.shown(channels["marginal_roas_after"]),
        limit=channels["limit"].replace("none", ""),
    )
    names = {"current_spend": "current", "planned_spend": "planned"}
    names |= {"before": f"marginal {units.return_name}", "after": "after"}
    print_table(shown.rename(columns=names), f"{day(summary['start'])} to {day(summary['end'])}")
    if answer.geos is not None:
        print_table(answer.geos[["geo", "channel", "current_spend", "planned_spend", "change"]], "By geo")
    if frontier:
        print_table(answer.frontier.dropna(axis="columns", how="all"), "Gain at other budgets")
    out.print(headline(summary, channels, units), style="bold")
    for point in (gain_point(summary, units), certainty_point(summary, channels)):
        out.print(f"{point.title}: {point.figure}. {point.detail}")
    if summary["binding_limits"]:
        out.print(f"Limits on sums that hold the plan: {summary['binding_limits']}.")
