"""Refits many projects on this machine, each in a process of its own."""

import multiprocessing
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from datetime import date
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from ..config.portfolio import label
from ..errors import InputError
from .refit import tell

if TYPE_CHECKING:
    from ..refit import Outcome

type Results = Iterable[tuple[Path, "Outcome | Exception"]]

# What every refit imports. A process that forks one for each run imports them once.
REFIT_MODULES = (
    "mmm_assets.launch",
    *(
        f"mmm_pipeline.{name}"
        for name in ("model.sampling", "analysis.audit", "analysis.validation", "report.page")
    ),
    *(f"mmm_pipeline.{name}" for name in ("analysis.plan", "refit.history", "experiments")),
)


def refit_here(folders: Sequence[Path], as_of: date | None, jobs: int) -> Results:
    """One that runs out of memory dies alone."""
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
    from mmm_assets.launch import execute_on_record

    from ..alerts import load_or_alert
    from ..refit import open_session

    try:
        with open_session(load_or_alert(folder, teller(folder)), as_of, teller(folder)) as session:
            outcome: Outcome = execute_on_record(session)
        return outcome
    except Exception as error:
        return _portable(error)


def teller(folder: Path) -> Callable[[str], None]:
    return lambda notice: tell(f"{label(folder)}: {notice}")


def _portable(error: Exception) -> Exception:
    """Not every exception survives the way to another process."""
    if isinstance(error, InputError):
        return error
    return RuntimeError("".join(traceback.format_exception_only(error)).strip())
