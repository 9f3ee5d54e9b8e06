"""The runs whose state MLflow does not have yet: one empty file each."""

import hashlib
from pathlib import Path

from ..config import Project
from ..config.portfolio import Portfolio
from ..config.secrets import without_login
from ..files import write_text
from ..runs import stored_runs
from .addresses import chosen_tracking_uri


def enqueue(project: Project, run_id: str) -> None:
    """Call before the change to the run, so that a crash between the two cannot hide it."""
    _folder(project).mkdir(parents=True, exist_ok=True)
    (_folder(project) / run_id).touch()


def follow_store(project: Project, history_is_lost: bool) -> None:
    """A project takes its history along to another store, to another name, or to a store that has lost it."""
    store = chosen_tracking_uri() or (Portfolio(project.member.parent).id if project.member else "own")
    place = f"{without_login(store)} {project.settings.name}"
    path, digest = project.state / "mlflow-store", hashlib.sha256(place.encode()).hexdigest()
    if not history_is_lost and path.exists() and path.read_bytes() == digest.encode():
        return
    for run in stored_runs(project):
        enqueue(project, run.id)
    write_text(path, digest)


def waiting(project: Project) -> list[str]:
    """Oldest first."""
    return sorted(path.name for path in _folder(project).glob("*"))


def dequeue(project: Project, run_id: str) -> None:
    (_folder(project) / run_id).unlink(missing_ok=True)


def _folder(project: Project) -> Path:
    return project.state / "mlflow-outbox"
