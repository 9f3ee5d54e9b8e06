"""`mmm runs`, `release`, `rollback`, `prune` and `sync`: the operator's commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..console import ProjectFolder, notify, print_table

if TYPE_CHECKING:
    from ...config import Project

app = typer.Typer()

Reason = Annotated[str, typer.Option(help="Why. It is recorded with your user name.")]
RunName = Annotated[
    str | None, typer.Option("--run", metavar="ID", help="The run, or the start or end of its id.")
]


@app.command()
def runs(folder: ProjectFolder = Path()) -> None:
    """List the stored runs, and what was last decided about each."""
    import pandas as pd

    from ...config import load_project
    from ...operations.damage import damage_in
    from ...runs import decisions, published_run, stored_runs
    from ...runs.lock import is_locked
    from ...runs.standing import standings

    project = load_project(folder)
    latest, decided = published_run(project), {decision.run_id: decision for decision in decisions(project)}
    standing, rows = standings(project), []
    for run in stored_runs(project):
        record, decision = run.record, decided.get(run.id)
        why = (
            ", ".join(record.failed_checks)
            if decision and decision.action == "held"
            else decision and decision.reason
        )
        status = (decision.action if decision else "interrupted") + (" (latest)" if run == latest else "")
        if decision and standing[run.id].status == "withdrawn":
            status, why = "withdrawn", standing[run.id].reason
        rows.append((run.id, record.last_week, record.as_of, status, decision and decision.decided_by, why))
    print_table(pd.DataFrame(rows, columns=["run", "last week", "as of", "status", "by", "reason"]), "Runs")
    notify(filter(None, [None if is_locked(project) else damage_in(project)]))


@app.command()
def release(reason: Reason, folder: ProjectFolder = Path(), name: RunName = None) -> None:
    """Publish a run that the gate held: by default, the newest run."""
    from ...config import load_project
    from ...operations import manual
    from ..refit import storage_faults, tell, tell_dagster

    project = load_project(folder)
    with storage_faults():
        run = manual.release(project, name, reason, tell)
    tell_dagster(project)
    typer.echo(f"Released run {run.id}.")


@app.command()
def rollback(reason: Reason, folder: ProjectFolder = Path(), name: RunName = None) -> None:
    """Publish an earlier run again: by default, the one before the present one."""
    from ...config import load_project
    from ...operations import manual
    from ..refit import storage_faults, tell, tell_dagster

    project = load_project(folder)
    with storage_faults():
        run = manual.roll_back(project, name, reason, tell)
    tell_dagster(project)
    typer.echo(f"Rolled back to run {run.id}.")


@app.command()
def prune(
    keep: Annotated[int, typer.Option(min=1, help="How many of the newest runs keep their posteriors.")],
    folder: ProjectFolder = Path(),
) -> None:
    """Remove old posteriors. The published run's stay, as do all tables, inputs and the anchors' history."""
    from ...operations import manual
    from ..many import for_each

    def work(project: "Project", notify: Callable[[str], None]) -> str:
        pruned = manual.prune_posteriors(project, keep, notify)
        return f"Removed the posteriors of {len(pruned)} {'run' if len(pruned) == 1 else 'runs'}."

    for_each(folder, work)


@app.command()
def sync(folder: ProjectFolder = Path()) -> None:
    """Check every stored file, mend what can be made again, and bring MLflow and out/mmm.duckdb up to date."""
    from ...operations import manual
    from ...runs import stored_runs
    from ..many import for_each
    from ..refit import tell_dagster

    def work(project: "Project", notify: Callable[[str], None]) -> str:
        well = manual.sync(project, notify)
        tell_dagster(project, notify)
        if not well:
            raise typer.Exit(1)
        return "MLflow and out/mmm.duckdb are up to date." if stored_runs(project) else "It has no runs yet."

    for_each(folder, work)
