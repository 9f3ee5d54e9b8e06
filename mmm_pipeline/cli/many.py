"""Commands on every project of a folder, where one that fails stops no other."""

import multiprocessing
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from datetime import date
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ..config import Project, load_project
from ..config.cluster import default_slots, on_cluster
from ..config.portfolio import Portfolio, label
from ..errors import InputError
from .console import err
from .refit import HELD, cluster_faults, storage_faults, tell

if TYPE_CHECKING:
    from ..stages import Outcome

type Results = Iterable[tuple[Path, "Outcome | Exception"]]

# What every refit imports. A process that forks one for each run imports them once.
REFIT_MODULES = (
    "mmm_assets.launch",
    *(
        f"mmm_pipeline.{name}"
        for name in ("model.sampling", "analysis.audit", "analysis.validation", "report.page")
    ),
    *(f"mmm_pipeline.{name}" for name in ("analysis.plan", "analysis.changes", "experiments")),
)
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
        portfolio.adopt()
        tell(f"The projects in {portfolio.folder} now share one Dagster history and one MLflow store.")
    return portfolio


def refit_all(portfolio: Portfolio, as_of: date | None, jobs: int | None) -> None:
    members = portfolio.members()
    err.print(f"Refitting the projects in {portfolio.folder}: {len(members)} in all")
    if on_cluster():
        from mmm_assets.remote import refit_on_cluster

        with cluster_faults():
            _report_refits(refit_on_cluster(portfolio.home, members, as_of))
    else:
        _report_refits(_refit_here(members, as_of, jobs or default_slots()))


def _refit_here(folders: Sequence[Path], as_of: date | None, jobs: int) -> Results:
    """Each in a process of its own, so that one that runs out of memory dies alone."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(list(REFIT_MODULES))

    def apart(folder: Path) -> "Outcome | Exception":
        reader, writer = context.Pipe(duplex=False)
        process = context.Process(target=_send_refit, args=(folder, as_of, writer))
        with writer:
            process.start()
        result: Outcome | Exception = RuntimeError("Its process was killed before the end.")
        with reader, suppress(EOFError):
            result = reader.recv()
        process.join()
        return result

    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(apart, folder): folder for folder in folders}
        yield from ((running[future], future.result()) for future in as_completed(running))
    finally:
        pool.shutdown(cancel_futures=True)


def _send_refit(folder: Path, as_of: date | None, parent: Connection) -> None:
    with suppress(KeyboardInterrupt, BrokenPipeError):
        parent.send(_refit(folder, as_of))


def _refit(folder: Path, as_of: date | None) -> "Outcome | Exception":
    from mmm_assets.launch import execute

    from ..stages import open_refit

    try:
        with open_refit(load_project(folder), as_of, _teller(folder)) as refit:
            outcome: Outcome = execute(refit)
        return outcome
    except Exception as error:
        return _portable(error)


def _report_refits(results: Results) -> None:
    """A line for each project as it ends. The exit code is that of the worst."""
    from ..stages import Outcome

    states = []
    for folder, result in results:
        if not isinstance(result, Outcome):
            states.append(_report_error(folder, result))
            continue
        for notice in result.notices:
            _teller(folder)(notice)
        reasons = f" by {', '.join(result.run.record.failed_checks)}" if result.held else ""
        typer.echo(f"{label(folder)}: {result.action}{reasons}, run {result.run.id}")
        states.append(result.action)
    _finish(states)


def for_each(folder: Path, work: Callable[[Project, Callable[[str], None]], str]) -> None:
    """On one project, or on each of many. `work` is told where notices go, and returns what to print."""
    if (portfolio := open_portfolio(folder)) is None:
        with storage_faults():
            typer.echo(work(load_project(folder), tell))
        return
    states = []
    for member in portfolio.members():
        try:
            typer.echo(f"{label(member)}: {work(load_project(member), _teller(member))}")
            states.append("done")
        except Exception as error:
            states.append(_report_error(member, error))
    _finish(states)


def _teller(folder: Path) -> Callable[[str], None]:
    return lambda notice: tell(f"{label(folder)}: {notice}")


def _portable(error: Exception) -> Exception:
    """Not every exception survives the way to another process."""
    if isinstance(error, InputError):
        return error
    return RuntimeError("".join(traceback.format_exception_only(error)).strip())


def _report_error(folder: Path, error: Exception) -> str:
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
