"""The parent's end of the logging process.

MLflow takes over a second to import, can hang on a dead server, and quotes addresses in its errors. In a child
process the import overlaps the fits, a hang has a deadline, and all that it says is cleared of secrets.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from ..config import Project
from ..errors import Notify, warn
from ..files import make_folder
from .addresses import QUIET
from .claims import claim_name

# MLflow's own retries would wait minutes for a server that is down. The outbox retries at the next run.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}
_QUIET_SECONDS = 15


@dataclass(frozen=True)
class Request:
    """A project to bring in step, or a study's arms to log. With neither, the store is only made ready."""

    project: Project | None = None
    arms: Sequence[dict[str, Any]] = ()
    settings: Sequence[str] = ()


class Logged(BaseModel):
    """What one request did. `runs` maps a run's id to its models' MLflow run ids."""

    experiment_id: str | None = None
    runs: dict[str, dict[str, str]] = {}
    champion_version: str | None = None
    error: str | None = None

    @property
    def notice(self) -> str | None:
        return self.error and (
            f"MLflow is not up to date: {self.error} Nothing is lost: the next run, or `mmm sync`, logs it."
        )


class LoggingProcess:
    """A child that starts at once to open the store in `home`. Its log goes to the folder `state`."""

    def __init__(self, home: Path, state: Path, timeout_seconds: float, notify: Notify = warn) -> None:
        self._timeout, self._notify = timeout_seconds, notify
        self._connection, theirs = Pipe()
        make_folder(state)
        # A multiprocessing.Process would run the user's script again, and Celery's workers may not start one.
        with theirs, (state / "mlflow.log").open("wb") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", home, str(timeout_seconds)],
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                env={**_IMPATIENT, **os.environ, **QUIET},
            )

    def ask(self, request: Request) -> Logged:
        try:
            self._connection.send(request)
            while self._answers_in_time():
                if isinstance(answer := self._connection.recv(), Logged):
                    return answer
                self._notify(answer)
        except (EOFError, ConnectionError):
            return Logged(error="the logging process stopped; see .mmm/mlflow.log.")
        self._child.kill()
        return Logged(error=f"it gave no answer in {self._timeout:g} s (tracking.timeout_seconds).")

    def _answers_in_time(self) -> bool:
        quiet = min(_QUIET_SECONDS, self._timeout)
        if not self._connection.poll(quiet) and quiet < self._timeout:
            self._notify(f"Waiting for MLflow, for up to {self._timeout:g} s.")
        return self._connection.poll(self._timeout - quiet)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The child is idle or still importing, and every step of it is safe to cut short.
        with self._child, self._connection:
            self._child.kill()


class Tracker(LoggingProcess):
    """The logging process of one project. `notify` hears of a long wait, and of a store that was repaired."""

    def __init__(self, project: Project, notify: Notify | None = None) -> None:
        claim_name(project)
        timeout_seconds = project.settings.tracking.timeout_seconds
        super().__init__(project.home, project.state, timeout_seconds, notify or warn)
        self._project, self._last = project, Logged()

    def sync(self) -> Logged:
        """Bring MLflow in step, unless that has failed once already. Call with the project's lock held."""
        if not self._last.error:
            self._last = self.ask(Request(self._project))
        return self._last
