"""Commands on every project of a folder, where one that fails stops no other."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date
from pathlib import Path

import typer

from ..config import Project, load_project
from ..config.cluster import default_slots, on_cluster
from ..config.portfolio import MARK, Portfolio, label
from ..errors import InputError, Notify
from .console import err
from .refit import HELD, cluster_faults, storage_faults, tell, teller

_EXIT_CODES = {"failed": 1, "bad input": 2, "held": HELD}


def open_served(folder: Path) -> Project | Portfolio:
    """What one Dagster serves: a folder of projects, the one that this project belongs to, or the project."""
    if portfolio := open_portfolio(folder):
        return portfolio
    project = load_project(folder)
    if project.member is None:
        return project
    tell(f"{project.member.parent} is a folder of projects, so all of it is served.")
    return Portfolio(project.member.parent)


def open_portfolio(folder: Path) -> Portfolio | None:
    portfolio = Portfolio.at(folder)
    if portfolio and not portfolio.adopted:
        if folder == Path():  # The command may just have been typed in the wrong place.
            raise InputError(
                f"There is no mmm.yaml here, but there is in {portfolio.members()[0]}. Name that project. "
                f"Or, to manage all the projects here together from now on, name {portfolio.folder}"
            )
        portfolio.adopt()
        tell(
            f"The projects in {portfolio.folder} now share one Dagster history and one MLflow store. "
            f"Deleting {MARK} there undoes this."
        )
    return portfolio


def refit_all(portfolio: Portfolio, as_of: date | None, jobs: int | None) -> None:
    members = portfolio.members()
    err.print(f"Refitting the projects in {portfolio.folder}: {len(members)} in all")
    if on_cluster():
        from mmm_assets.deploy.remote import refit_on_cluster

        with cluster_faults():
            _report_refits(refit_on_cluster(portfolio.home, members, as_of))
    else:
        from .forks import refit_here

        _report_refits(refit_here(members, as_of, jobs or default_slots()))


def _report_refits(results: Iterable[tuple[Path, object]]) -> None:
    """A line for each project as it ends. The exit code is that of the worst."""
    from ..refit import Outcome

    states = []
    for folder, result in results:
        if not isinstance(result, Outcome):
            states.append(_report_error(folder, result))
            continue
        for notice in result.notices:
            teller(folder)(notice)
        reasons = f" by {', '.join(result.run.record.failed_checks)}" if result.held else ""
        typer.echo(f"{label(folder)}: {result.action}{reasons}, run {result.run.id}")
        states.append(result.action)
    _finish(states)


def for_each(folder: Path, work: Callable[[Project, Notify], str]) -> None:
    """On one project, or on each of many. `work` is told where notices go, and returns what to print."""
    if (portfolio := open_portfolio(folder)) is None:
        with storage_faults():
            typer.echo(work(load_project(folder), tell))
        return
    states = []
    for member in portfolio.members():
        try:
            typer.echo(f"{label(member)}: {work(load_project(member), teller(member))}")
            states.append("done")
        except Exception as error:
            states.append(_report_error(member, error))
    _finish(states)


def _report_error(folder: Path, error: object) -> str:
    state = "bad input" if isinstance(error, InputError) else "failed"
    typer.echo(f"{label(folder)}: {state}")
    for line in () if isinstance(error, typer.Exit) else str(error).splitlines():
        err.print(f"{label(folder)}: {line}", style="red")
    return state


def _finish(states: list[str]) -> None:
    err.print(
        ", ".join(f"{count} {state}" for state, count in Counter(states).items()) or "There are no projects."
    )
    raise typer.Exit(next((code for state, code in _EXIT_CODES.items() if state in states), 0))
