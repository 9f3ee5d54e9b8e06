"""The runs whose state MLflow does not have yet: one empty file each."""

from pathlib import Path

from ..config import Project


def enqueue(project: Project, run_id: str) -> None:
    """Call before the change to the run, so that a crash between the two cannot hide it."""
    _folder(project).mkdir(parents=True, exist_ok=True)
    (_folder(project) / run_id).touch()


def waiting(project: Project) -> list[str]:
    """Return the ids of the runs in the outbox, oldest first."""
    return sorted(path.name for path in _folder(project).glob("*"))


def dequeue(project: Project, run_id: str) -> None:
    (_folder(project) / run_id).unlink(missing_ok=True)


def _folder(project: Project) -> Path:
    return project.state / "mlflow-outbox"
