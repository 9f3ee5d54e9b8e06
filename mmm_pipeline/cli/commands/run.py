"""`mmm run`, `mmm backfill` and `mmm rebuild`."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from ...errors import InputError
from ..console import ProjectFolder, err, notify

app = typer.Typer()


def _day(*names: str, help: str) -> Any:
    return typer.Option(*names, formats=["%Y-%m-%d"], metavar="DATE", help=help)


@app.command()
def run(
    folder: ProjectFolder = Path(),
    as_of: Annotated[datetime | None, _day(help="Use only what was known at the end of this day.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="How many projects at once. By default, one for two cores.")
    ] = None,
) -> None:
    """Run the refit once: the same Dagster job that the schedule runs. In a folder of projects, run each."""
    from ...alerts import load_or_alert
    from ...config.cluster import on_cluster
    from ..many import open_portfolio, refit_all
    from ..refit import finish, print_results, run_on_cluster, run_with_progress, tell

    day = as_of.date() if as_of else None
    if portfolio := open_portfolio(folder):
        refit_all(portfolio, day, jobs)
        return
    outcome = (run_on_cluster if on_cluster() else run_with_progress)(load_or_alert(folder, tell), day)
    print_results(outcome.run)
    finish(outcome)


@app.command()
def backfill(
    first: Annotated[datetime, _day("--from", help="The first day to run as of.")],
    last: Annotated[
        datetime | None, _day("--to", help="The last one. By default, the end of the data.")
    ] = None,
    folder: ProjectFolder = Path(),
) -> None:
    """Make a history of weekly runs, each from what was known on its day. Days already done are skipped."""
    from ...config import load_project
    from ...ingest import read_project
    from ...runs import decisions, stored_runs
    from ..refit import HELD, report_verdict, run_with_progress

    project = load_project(folder)
    # A day counts until the next week would have been whole.
    data_end = read_project(project).panel.last_day + timedelta(days=6)
    end = min(last.date(), data_end) if last else data_end
    days = [first.date() + timedelta(weeks=week) for week in range((end - first.date()).days // 7 + 1)]
    if not days:
        raise InputError(f"--from {first:%Y-%m-%d} is after {end}, where the backfill would end.")
    judged = {decision.run_id for decision in decisions(project)}
    done = {stored.record.as_of for stored in stored_runs(project) if stored.id in judged}
    held = False
    for number, day in enumerate(days, 1):
        err.print(f"As of {day} ({number} of {len(days)}){': done before' if day in done else ''}")
        if day not in done:
            outcome = run_with_progress(project, day)
            report_verdict(outcome)
            typer.echo(f"{day} {outcome.run.id} {outcome.action}")
            held |= outcome.held
    raise typer.Exit(HELD if held else 0)


@app.command()
def rebuild(
    name: Annotated[str, typer.Option("--run", metavar="ID", help="The run, or the start or end of its id.")],
    folder: ProjectFolder = Path(),
) -> None:
    """Fit a past run again from its stored settings, data and anchors, and say whether the results agree."""
    from mmm_assets import launch

    from ...config import load_project
    from ...runs import find_run
    from ..refit import finish, print_results, storage_faults, tell

    project = load_project(folder)
    original = find_run(project, name)
    with storage_faults():
        outcome = launch.rebuild(project, original, tell)
    notify(outcome.notices)
    print_results(outcome.run)
    differing = [
        table for table in ("roas", "plan") if not outcome.run.table(table).equals(original.table(table))
    ]
    if differing:
        typer.echo(
            f"Differs from run {original.id} in {' and '.join(differing)}. "
            "Another release or machine draws differently."
        )
    else:
        typer.echo(f"ROAS and the plan are identical to those of run {original.id}.")
    finish(outcome)
