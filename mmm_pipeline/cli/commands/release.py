"""`mmm runs`, `release`, `rollback`, `prune` and `sync`: the operator's commands."""

from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...config import Project, load_project
from ...errors import Notify
from ..console import ProjectFolder, notify, print_table
from ..refit import storage_faults, tell, tell_dagster

if TYPE_CHECKING:
    from ...runs import StoredRun

app = typer.Typer()

Reason = Annotated[str, typer.Option(help="Why. It is recorded with your user name.")]
RunName = Annotated[
    str | None, typer.Option("--run", metavar="ID", help="The run, or the start or end of its id.")
]


@app.command()
def runs(folder: ProjectFolder = Path()) -> None:
    """List the stored runs, and where each stands."""
    import pandas as pd

    from ...operations.damage import damage_in
    from ...runs import published_run, stored_runs
    from ...runs.lock import is_locked
    from ...runs.standing import standings

    project = load_project(folder)
    latest, decided, rows = published_run(project), standings(project), []
    for run in stored_runs(project):
        status, person, why = astuple(decided[run.id]) if run.id in decided else ("interrupted", None, None)
        why = ", ".join(run.record.failed_checks) if status == "held" else why
        status += " (latest)" if run == latest else ""
        rows.append((run.id, run.record.last_week, run.record.as_of, status, person, why))
    print_table(pd.DataFrame(rows, columns=["run", "last week", "as of", "status", "by", "reason"]), "Runs")
    notify(filter(None, [None if is_locked(project) else damage_in(project)]))


@app.command()
def release(reason: Reason, folder: ProjectFolder = Path(), name: RunName = None) -> None:
    """Publish a run that the gate held: by default, the newest run."""
    from ...operations import manual

    typer.echo(f"Released run {_decide(manual.release, folder, name, reason)}.")


@app.command()
def rollback(reason: Reason, folder: ProjectFolder = Path(), name: RunName = None) -> None:
    """Publish an earlier run again: by default, the one before the present one."""
    from ...operations import manual

    typer.echo(f"Rolled back to run {_decide(manual.roll_back, folder, name, reason)}.")


def _decide(publish: Callable[..., "StoredRun"], folder: Path, name: str | None, reason: str) -> str:
    project = load_project(folder)
    with storage_faults():
        run = publish(project, name, reason, tell)
    tell_dagster(project)
    return run.id


@app.command()
def prune(
    keep: Annotated[int, typer.Option(min=1, help="How many of the newest runs keep their posteriors.")],
    folder: ProjectFolder = Path(),
) -> None:
    """Remove old posteriors. The published run's stay, as do all tables, inputs and the anchors' history."""
    from ...operations import manual
    from ..many import for_each

    def work(project: Project, notify: Notify) -> str:
        pruned = manual.prune_posteriors(project, keep, notify)
        return f"Removed the posteriors of {len(pruned)} {'run' if len(pruned) == 1 else 'runs'}."

    for_each(folder, work)


@app.command()
def sync(folder: ProjectFolder = Path()) -> None:
    """Check every stored file, mend what can be made again, and bring MLflow and out/mmm.duckdb up to date."""
    from ...operations import manual
    from ...runs import stored_runs
    from ..many import for_each

    def work(project: Project, notify: Notify) -> str:
        well = manual.sync(project, notify)
        tell_dagster(project, notify)
        if not well:
            raise typer.Exit(1)
        return "MLflow and out/mmm.duckdb are up to date." if stored_runs(project) else "It has no runs yet."

    for_each(folder, work)
