"""The parent's end of the logging process.

MLflow takes over a second to import, can hang on a dead server, and quotes addresses in its errors. In a child
process the import overlaps the fits, a hang has a deadline, and all that it says is cleared of secrets.
"""

import logging
import os
import select
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from pydantic import BaseModel

from ..files import make_folder
from .addresses import QUIET

type Notify = Callable[[str], None]

warn: Notify = logging.getLogger(__name__).warning

# MLflow's own retries would wait minutes for a server that is down. The outbox retries at the next run.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}
_QUIET_SECONDS = 15


class Request(BaseModel, ser_json_inf_nan="constants"):
    """A project to bring in step, or a study's arms to log. With neither, the store is only made ready."""

    sync: bool = False
    arms: list[dict[str, Any]] = []
    settings: list[str] = []


class Logged(BaseModel):
    """What one request did. `runs` maps a run's id to its models' MLflow run ids."""

    experiment_id: str | None = None
    runs: dict[str, dict[str, str]] = {}
    champion_version: str | None = None
    error: str | None = None
    repairs: list[str] = []

    @property
    def notice(self) -> str | None:
        return self.error and (
            f"MLflow is not up to date: {self.error} Nothing is lost: the next run, or `mmm sync`, logs it."
        )


class LoggingProcess:
    """Starts warming up at once. `folder` is the project to sync, or the home of the store; `state` gets the log."""

    def __init__(self, folder: Path, state: Path, timeout_seconds: float, notify: Notify = warn) -> None:
        self._timeout, self._notify = timeout_seconds, notify
        make_folder(state)
        with (state / "mlflow.log").open("wb") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", folder, str(timeout_seconds)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env={**_IMPATIENT, **os.environ, **QUIET},
            )

    def ask(self, request: Request) -> Logged:
        assert self._child.stdin and self._child.stdout
        try:
            self._child.stdin.write(f"{request.model_dump_json()}\n".encode())
        except BrokenPipeError:
            answer = b""
        else:
            if not self._answers():
                self._child.kill()
                return Logged(error=f"it gave no answer in {self._timeout:g} s (tracking.timeout_seconds).")
            answer = self._child.stdout.readline()
        if not answer:
            return Logged(error="the logging process stopped; see .mmm/mlflow.log.")
        logged = Logged.model_validate_json(answer)
        for repair in logged.repairs:
            self._notify(repair)
        return logged

    def _answers(self) -> bool:
        assert self._child.stdout
        quiet = min(_QUIET_SECONDS, self._timeout)
        if select.select([self._child.stdout], [], [], quiet)[0]:
            return True
        if quiet < self._timeout:
            self._notify(f"Waiting for MLflow, for up to {self._timeout:g} s.")
        return bool(select.select([self._child.stdout], [], [], self._timeout - quiet)[0])

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        # The child is idle or still importing, and every step of it is safe to cut short.
        with self._child:
            self._child.kill()
