"""`mmm plan`."""

import re
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...config.plan import BASELINE_RULES
from ...errors import InputError
from ..console import ProjectFolder, err, notify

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
    start: Annotated[str | None, typer.Option(metavar="DATE", help="The plan's first day.")] = None,
    end: Annotated[str | None, typer.Option(metavar="DATE", help="Its last day.")] = None,
    weeks: Annotated[int | None, typer.Option(help="The plan's length.")] = None,
    objective: Annotated[
        str | None,
        typer.Option(
            help="outcome, cautious, profit, target_roas, target_cpa, target_marginal_roas or target_outcome."
        ),
    ] = None,
    target: Annotated[float | None, typer.Option(help="The value that a target objective aims for.")] = None,
    goal: Annotated[
        float | None, typer.Option(help="The whole outcome wanted over the plan's period.")
    ] = None,
    min_goal_chance: Annotated[
        float | None, typer.Option(help="How surely target_outcome must reach it; 0.8 is 80%.")
    ] = None,
    timing: Annotated[
        str | None, typer.Option(help="keep, or month or week to choose when to spend.")
    ] = None,
    price: Annotated[
        list[str] | None, typer.Option(metavar="CHANNEL=MULTIPLE", help="Its media price, against today's.")
    ] = None,
    future: Annotated[Path | None, typer.Option(help="A file with known future values of controls.")] = None,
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
    baseline: Annotated[
        str | None, typer.Option(help="The current plan: seasonal, latest, or a file with your own.")
    ] = None,
    calendar: Annotated[
        Path | None, typer.Option(help="Price the plan in this file, as it is, against the current one.")
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(help="The sheet to read of --calendar, or else of --baseline.")
    ] = None,
    optimise: Annotated[
        bool, typer.Option(help="Without it, keep the current mix within the limits.")
    ] = True,
    by_geo: Annotated[bool, typer.Option("--by-geo", help="Move money between geos too.")] = False,
    scenario: Annotated[str | None, typer.Option(help="Start from this scenario in mmm.yaml.")] = None,
    frontier: Annotated[
        bool, typer.Option("--frontier", help="Show the best gain at other budgets.")
    ] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print only the table, as CSV.")] = False,
    workbook: Annotated[Path | None, typer.Option(help="Also write the plan to this new .xlsx file.")] = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Have later runs track this plan.")] = False,
    pacing: Annotated[bool, typer.Option("--pacing", help="Show how the adopted plan is going.")] = False,
) -> None:
    """Answer a what-if from the published fit, with no refit. Options replace the settings under `plan`."""
    if workbook and workbook.suffix.lower() != ".xlsx":
        raise InputError(f'--workbook: "{workbook}" should end in .xlsx. For CSV, use --csv.')
    if workbook and workbook.exists():
        raise InputError(f"{workbook} exists already. Give --workbook a new name, or remove the file.")
    if sheet and not (calendar or baseline):
        raise InputError("--sheet: name the workbook too, with --calendar or --baseline.")
    changes = _budget(budget) | {
        "start": start,
        "end": end,
        "goal": goal,
        "min_goal_chance": min_goal_chance,
        "timing": timing,
        "prices": {name: own["price"] for name, own in _per_channel(price=price).items()} or None,
        "future": future and future.absolute(),
        "sheet": sheet,
        "weeks": weeks,
        "objective": objective and objective.replace("-", "_"),
        "target": target,
        "margin": margin,
        "max_move": max_move,
        "max_move_untested": max_move_untested,
        "max_loss_chance": max_loss_chance,
        "channels": _per_channel(floor=floor, cap=cap, lock=lock) or None,
        "baseline": baseline if baseline in (None, *BASELINE_RULES) else Path(str(baseline)).absolute(),
        "by_geo": by_geo or None,
    }
    changes = {key: value for key, value in changes.items() if value is not None}
    if pacing and (changes or calendar or scenario or adopt or workbook or frontier or not optimise):
        raise InputError("--pacing shows the adopted plan as it is, and takes no other option but --csv.")
    from ...planning import Planning
    from ..plan_output import show_pacing, show_plan

    planning = Planning.load(folder)
    err.print(f"From run {planning.run_id}, with data to {planning.panel.last_day}.")
    if pacing:
        show_pacing(planning, csv)
        return
    if calendar or not optimise:
        answer = planning.price(calendar and calendar.absolute(), scenario, **changes)
    else:
        answer = planning.optimise(scenario, **changes)
    notify(check.detail for check in answer.checks if check.status != "pass")
    if workbook:
        _write_workbook(answer, workbook)
    show_plan(answer, frontier, csv)
    if adopt:
        err.print(f"Adopted, in {answer.adopt()}. Each run now compares spend and outcome with this plan.")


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


def _per_channel(**options: list[str] | None) -> dict[str, dict[str, Any]]:
    limits: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, texts in options.items():
        for text in texts or ():
            channel, _, written = text.rpartition("=")
            if channel and (amount := _amount(written)) is not None:
                limits[channel][key] = amount
            elif key == "lock" and not (channel and _LIKE_MONEY.fullmatch(written)):
                limits[text][key] = "current"
            else:
                example = "tv=1.15" if key == "price" else "tv=50000"
                raise InputError(
                    f'--{key}: "{text}" should be a channel and a plain number, such as {example}.'
                )
    return limits


def _amount(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _write_workbook(answer: "WhatIf", path: Path) -> None:
    try:
        path.write_bytes(answer.workbook())
    except OSError as error:
        raise InputError(f"{path}: the workbook cannot be written ({error.strerror}).") from error
