"""The logging process: one answer for each request read. It ends when its parent does."""

import gc
import io
import os
import signal
import sys
import traceback
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from textwrap import shorten

from ..config import load_project
from ..config.secrets import redact
from ..errors import InputError
from ..locks import locked
from .addresses import chosen_tracking_uri, server_login
from .process import Logged, Request
from .store import open_store

_GRACE_SECONDS = 10

_store = cache(open_store)
_project = cache(load_project)


class _Redacted(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(redact(text))
        return len(text)


def main(folder: Path, timeout_seconds: float) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # MLflow prints links on standard output.
    sys.stdout = sys.stderr = _Redacted(
        sys.stderr.buffer, "utf-8", errors="backslashreplace", line_buffering=True
    )
    gc.set_threshold(200_000)  # The imports make many objects and no garbage.
    with suppress(Exception):  # It is only a head start. The first request reports what is wrong.
        import_module(f"{__package__}.sync")
        if not chosen_tracking_uri():
            _store(_project(folder).home)
    for line in sys.stdin.buffer:
        # If the parent is killed while a server hangs, no one else would end this process and free its locks.
        signal.setitimer(signal.ITIMER_REAL, timeout_seconds + _GRACE_SECONDS)
        try:
            logged = _serve(Request.model_validate_json(line), folder)
        except InputError as error:
            logged = Logged(error=str(error))
        except Exception as error:
            print(traceback.format_exc(), file=sys.stderr)
            logged = Logged(error=f"{shorten(redact(str(error)), 160)} (see .mmm/mlflow.log).")
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(logged.model_dump_json(), file=answers, flush=True)


def _serve(request: Request, folder: Path) -> Logged:
    from .study import log_arms
    from .sync import sync_outbox

    os.environ.update(server_login())
    if request.sync:
        project = _project(folder)
        with locked(
            project.state / "mlflow-sync.lock", "The logging process of a killed run is still at work."
        ):
            return sync_outbox(_store(project.home), project)
    client = _store(folder)
    if request.arms:
        log_arms(client, folder, request.arms, request.settings)
    return Logged()


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
