"""Freeing the space that old posteriors take. Tables, inputs and the anchors' history are never removed."""

from ..config import Project
from .releases import published_run
from .stored import MODELS, StoredRun, stored_runs


def prunable(project: Project, keep: int) -> list[StoredRun]:
    """The runs that still have posteriors, but for the newest `keep` of them and the published one."""
    with_posteriors = [run for run in stored_runs(project) if any(run.posterior(m).exists() for m in MODELS)]
    published = published_run(project)
    return [run for run in with_posteriors[:-keep] if run != published]


def remove_posteriors(run: StoredRun) -> None:
    """Call with the project's lock held."""
    for model in MODELS:
        run.posterior(model).unlink(missing_ok=True)
