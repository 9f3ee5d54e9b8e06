"""The parent's end of the logging process.

MLflow takes over a second to import and can hang on a dead server. In a child process the import overlaps
the fits, and a hang has a deadline.
"""

import os
import select
import subprocess
import sys
from types import TracebackType
from typing import Self

from pydantic import BaseModel

from ..config import Project
from .addresses import QUIET
from .claims import claim_name

# MLflow's own retries would wait minutes for a server that is down. The outbox retries at the next run.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}


class Logged(BaseModel):
    """What one pass over the outbox did. `runs` maps a run's id to its models' MLflow run ids."""

    experiment_id: str | None = None
    runs: dict[str, dict[str, str]] = {}
    champion_version: str | None = None
    error: str | None = None

    @property
    def notice(self) -> str | None:
        return self.error and (
            f"MLflow is not up to date: {self.error} Nothing is lost: the next run, or `mmm sync`, logs it."
        )


class Tracker:
    """Starts warming up at once; `sync` brings MLflow in step with the stored runs."""

    def __init__(self, project: Project) -> None:
        claim_name(project)
        self._timeout = project.settings.tracking.timeout_seconds
        self._failure: Logged | None = None
        with (project.state / "mlflow.log").open("wb") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", project.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env={**_IMPATIENT, **os.environ, **QUIET},
            )

    def sync(self) -> Logged:
        """Call with the project's lock held. After one failure the store is not tried again."""
        logged = self._failure or self._ask()
        if logged.error:
            self._failure = logged
        return logged

    def _ask(self) -> Logged:
        assert self._child.stdin and self._child.stdout
        try:
            self._child.stdin.write(b"sync\n")
        except BrokenPipeError:
            answer = b""
        else:
            if not select.select([self._child.stdout], [], [], self._timeout)[0]:
                self._child.kill()
                return Logged(error=f"it gave no answer in {self._timeout:g} s (tracking.timeout_seconds).")
            answer = self._child.stdout.readline()
        if not answer:
            return Logged(error="the logging process stopped; see .mmm/mlflow.log.")
        return Logged.model_validate_json(answer)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        # The child is idle or still importing, and every step of it is safe to cut short.
        with self._child:
            self._child.kill()
