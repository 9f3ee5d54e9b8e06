"""Refits many projects on this machine, each in a process of its own."""

import multiprocessing
import traceback
from collections.abc import Iterable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import suppress
from datetime import date
from pathlib import Path

from ..alerts import KILLED, load_or_alert
from ..errors import InputError
from ..refit import Outcome, open_session
from .refit import teller

# What every refit imports. A process that forks one for each run imports them once.
REFIT_MODULES = (
    "mmm_assets.launch",
    *(
        f"mmm_pipeline.{name}"
        for name in ("model.sampling", "analysis.audit", "analysis.validation", "report.page")
    ),
    *(f"mmm_pipeline.{name}" for name in ("analysis.plan", "refit.history", "experiments")),
)


def refit_here(
    folders: Sequence[Path], as_of: date | None, jobs: int
) -> Iterable[tuple[Path, Outcome | Exception]]:
    """Yield each outcome as it comes. Dagster's queue would need its daemon, which a plain `mmm run` lacks."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(list(REFIT_MODULES))

    def apart(folder: Path) -> Outcome | Exception:
        # A pool of its own, since the death of one process breaks its whole pool.
        with ProcessPoolExecutor(1, context) as own, suppress(BrokenExecutor, KeyboardInterrupt):
            return own.submit(_refit, folder, as_of).result()
        return RuntimeError(KILLED)

    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(apart, folder): folder for folder in folders}
        yield from ((running[future], future.result()) for future in as_completed(running))
    finally:
        pool.shutdown(cancel_futures=True)


def _refit(folder: Path, as_of: date | None) -> Outcome | Exception:
    from mmm_assets.launch import execute_on_record

    try:
        with open_session(load_or_alert(folder, teller(folder)), as_of, teller(folder)) as session:
            outcome: Outcome = execute_on_record(session)
        return outcome
    except InputError as error:
        return error
    except Exception as error:  # Not every exception survives the way to another process.
        return RuntimeError("".join(traceback.format_exception_only(error)).strip())
