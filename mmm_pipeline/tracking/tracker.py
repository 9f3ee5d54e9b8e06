"""Keeping MLflow in step with one project."""

from ..config import Project
from .claims import claim_name
from .process import Logged, LoggingProcess, Notify, Request, warn


class Tracker(LoggingProcess):
    """`sync` brings MLflow in step with the stored runs. `notify` hears of a long wait."""

    def __init__(self, project: Project, notify: Notify | None = None) -> None:
        claim_name(project)
        super().__init__(
            project.path, project.state, project.settings.tracking.timeout_seconds, notify or warn
        )
        self._failure: Logged | None = None

    def sync(self) -> Logged:
        """Call with the project's lock held. After one failure the store is not tried again."""
        logged = self._failure or self.ask(Request(sync=True))
        if logged.error:
            self._failure = logged
        return logged
