"""Running the job from the command line."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ..config import Project
from ..config.portfolio import label
from ..errors import InputError, Notify, causes
from .console import err, notify, print_table

if TYPE_CHECKING:
    from ..refit import Outcome
    from ..runs import StoredRun

HELD = 3


def tell(notice: str) -> None:
    notify([notice])


def teller(folder: Path) -> Notify:
    """Return a function that prints notices under the name of one project among many."""
    return lambda notice: tell(f"{label(folder)}: {notice}")


def run_with_progress(project: Project, as_of: date | None = None) -> "Outcome":
    """Run the Dagster job, with progress and notices on standard error."""
    from ..refit import open_session

    columns = TextColumn("{task.description:<18}"), BarColumn(), TimeElapsedColumn()
    progress = Progress(*columns, console=err, transient=True, disable=not err.is_terminal)
    with storage_faults(), open_session(project, as_of, tell) as session, progress:
        # Imported once the session is open, so that MLflow's process starts up meanwhile.
        from mmm_assets.launch import execute_on_record

        task = progress.add_task("starting", total=None)

        def show(step: str) -> None:
            progress.update(task, description=step.replace("_", " "))
            if progress.disable and step.endswith("_model"):
                err.print(f"Fitting the {step.replace('_', ' ')}")

        session.on_step = show
        outcome: Outcome = execute_on_record(session)
    notify(outcome.notices)
    return outcome


def tell_dagster(project: Project, notify: Notify = tell) -> None:
    """The decision stands even if Dagster's storage cannot be reached."""
    from mmm_assets.launch import show_latest

    try:
        show_latest(project)
    except Exception as error:
        cause = error if isinstance(error, InputError) else type(error).__name__
        notify(f"Dagster does not show this yet ({cause}). Its sensor, or `mmm sync`, catches up.")


@contextmanager
def storage_faults() -> Iterator[None]:
    """A full, read-only or failing disk gets a message and exit code 1, since the input is not at fault."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        fault = next(
            (each for each in causes(error) if isinstance(each, OSError | sqlite3.OperationalError)), None
        )
        if fault is None:
            raise
        err.print(f"A file of the project cannot be written or read: {fault}", style="red")
        err.print(
            "out/latest/ is unharmed by this. Check the disk's free space and permissions, and try again."
        )
        raise typer.Exit(1) from None


@contextmanager
def cluster_faults() -> Iterator[None]:
    """A cluster that is down, or a run that died on it, gets a message and exit code 1."""
    from mmm_assets.deploy.client import DagsterError

    try:
        yield
    except DagsterError as error:
        err.print(str(error), style="red")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        err.print("The queued runs go on. Dagster's page of runs can cancel them.")
        raise


def run_on_cluster(project: Project, as_of: date | None) -> "Outcome":
    from mmm_assets.deploy.remote import refit_on_cluster

    err.print("Waiting for a worker to run it")
    with cluster_faults():
        ((_, result),) = refit_on_cluster(project.home, [project.path], as_of)
        if isinstance(result, Exception):
            raise result
    outcome: Outcome = result
    notify(outcome.notices)
    return outcome


def print_results(run: "StoredRun") -> None:
    roas = run.table("roas")
    measure = "cpa" if "cpa" in roas else "roas"
    columns = ["model", "channel", "spend", measure, f"{measure}_low", f"{measure}_high", "marginal_roas"]
    print_table(roas[columns], measure.upper())
    print_table(run.table("plan")[["channel", "current_spend", "planned_spend"]], "Plan")
    if "challengers" in run.table_names:
        print_table(run.table("challengers").astype({"anchors_used": "Int64"}), "Challengers")


def finish(outcome: "Outcome") -> None:
    """Say what became of the run, and exit with 3 if it was held."""
    report_verdict(outcome)
    if outcome.held:
        raise typer.Exit(HELD)


def report_verdict(outcome: "Outcome") -> None:
    run, checks = outcome.run, outcome.run.table("checks")
    if review := checks.loc[checks["status"] == "review", "check"].tolist():
        err.print(f"To review, in checks.csv and the report: {', '.join(review)}", style="yellow")
    for check in checks[checks["status"] == "fail"].itertuples():
        err.print(f"Held by {check.check}: {check.detail}", style="red")
    if outcome.held:
        err.print(f"out/latest/ is unchanged. The held run is in {run.folder}")
        err.print(f"To publish it all the same: {run.release_command}")
    elif outcome.action == "archived":
        err.print(f"Stored in {run.folder}. It is a run of the past, so out/latest/ is unchanged.")
    else:
        err.print(f"Published run {run.id}. Report: {run.folder.parents[1] / 'latest' / 'report.html'}")
