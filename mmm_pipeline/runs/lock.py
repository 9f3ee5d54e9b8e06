"""One writer at a time in a project."""

from contextlib import AbstractContextManager

from ..config import Project
from ..errors import Notify
from ..locks import is_held, locked


def project_lock(project: Project, on_wait: Notify | None = None) -> AbstractContextManager[None]:
    """Wait for any other run or release."""
    return locked(project.state / "run.lock", "Another run is in progress in this project.", on_wait)


def is_locked(project: Project) -> bool:
    return is_held(project.state / "run.lock")
