"""The logging process. It answers each request with any notices and then a result, and ends with its parent."""

import gc
import io
import os
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from textwrap import shorten

from ..config.secrets import redact
from ..errors import InputError, Notify
from ..locks import locked
from .addresses import chosen_tracking_uri, server_login
from .process import Logged, Request
from .store import open_store

_GRACE_SECONDS = 10


class _Redacted(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(redact(text))
        return len(text)


def main(home: Path, timeout_seconds: float) -> None:
    parent = Connection(os.dup(sys.stdin.fileno()))
    log = _Redacted(sys.stderr.buffer, "utf-8", errors="backslashreplace", line_buffering=True)
    sys.stdout = sys.stderr = log
    gc.set_threshold(200_000)  # The imports make many objects and no garbage.
    _prepare(home, parent.send)
    with suppress(EOFError, ConnectionError):
        while request := parent.recv():
            # If the parent is killed while a server hangs, no one else would end this process and free its locks.
            signal.setitimer(signal.ITIMER_REAL, timeout_seconds + _GRACE_SECONDS)
            parent.send(_answer(request, home, parent.send))
            signal.setitimer(signal.ITIMER_REAL, 0)


def _prepare(home: Path, notify: Notify, *, thorough: bool = False) -> None:
    with suppress(Exception):  # The next request reports what is wrong.
        import_module(f"{__package__}.sync")
        if not chosen_tracking_uri():
            open_store(home, notify, thorough=thorough)


def _answer(request: Request, home: Path, notify: Notify) -> Logged:
    try:
        from .study import log_arms
        from .sync import sync_outbox

        os.environ.update(server_login())
        client = open_store(home, notify)
        if project := request.project:
            with locked(project.state / "mlflow-sync.lock", "A killed run's logging is still at work."):
                return sync_outbox(client, project)
        if request.arms:
            log_arms(client, home, request)
        return Logged()
    except InputError as error:
        return Logged(error=str(error))
    except Exception as error:
        print(traceback.format_exc(), file=sys.stderr)
        # Damage deep in the file shows only now. Once it is set aside, the next process starts afresh.
        _prepare(home, notify, thorough=True)
        return Logged(error=f"{shorten(redact(str(error)), 160)} (see .mmm/mlflow.log).")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
