"""The logging process: one answer for each request read. It ends when its parent does."""

import gc
import io
import os
import signal
import sys
import traceback
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from textwrap import shorten

from ..config import Project, load_project
from ..config.secrets import redact
from ..errors import InputError
from ..locks import locked
from .addresses import chosen_tracking_uri, server_login
from .process import Logged, Request
from .store import open_store

_GRACE_SECONDS = 10


class _Redacted(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(redact(text))
        return len(text)


class _Worker:
    """`folder` is the project to sync, or the home of the store."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._repairs: list[str] = []

    @cached_property
    def _project(self) -> Project:
        return load_project(self._folder)

    def warm_up(self) -> None:
        with suppress(Exception):  # It is only a head start. The first request reports what is wrong.
            import_module(f"{__package__}.sync")
            if not chosen_tracking_uri():
                open_store(self._project.home, self._repairs.append)

    def answer(self, request: Request) -> Logged:
        try:
            logged = self._serve(request)
        except InputError as error:
            logged = Logged(error=str(error))
        except Exception as error:
            print(traceback.format_exc(), file=sys.stderr)
            logged = Logged(error=f"{shorten(redact(str(error)), 160)} (see .mmm/mlflow.log).")
            # Damage deep in the file shows only now. Once it is set aside, the next process starts afresh.
            with suppress(Exception):
                if not chosen_tracking_uri():
                    open_store(self._home(request), self._repairs.append, thorough=True)
        logged.repairs, self._repairs = self._repairs, []
        return logged

    def _home(self, request: Request) -> Path:
        return self._project.home if request.sync else self._folder

    def _serve(self, request: Request) -> Logged:
        from .study import log_arms
        from .sync import sync_outbox

        os.environ.update(server_login())
        client = open_store(self._home(request), self._repairs.append)
        if request.sync:
            lock = self._project.state / "mlflow-sync.lock"
            with locked(lock, "The logging process of a killed run is still at work."):
                return sync_outbox(client, self._project)
        if request.arms:
            log_arms(client, self._folder, request.arms, request.settings)
        return Logged()


def main(folder: Path, timeout_seconds: float) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # MLflow prints links on standard output.
    log = _Redacted(sys.stderr.buffer, "utf-8", errors="backslashreplace", line_buffering=True)
    sys.stdout = sys.stderr = log
    gc.set_threshold(200_000)  # The imports make many objects and no garbage.
    worker = _Worker(folder)
    worker.warm_up()
    for line in sys.stdin.buffer:
        # If the parent is killed while a server hangs, no one else would end this process and free its locks.
        signal.setitimer(signal.ITIMER_REAL, timeout_seconds + _GRACE_SECONDS)
        logged = worker.answer(Request.model_validate_json(line))
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(logged.model_dump_json(), file=answers, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
