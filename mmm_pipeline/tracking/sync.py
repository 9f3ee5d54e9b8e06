"""Bringing MLflow in step with the stored runs. Any pass may be cut short and done again."""

import secrets
from contextlib import suppress

from mlflow import MlflowClient

from ..config import Project
from ..errors import DamagedFile
from ..files import write_text
from ..runs import stored_run, stored_runs
from ..runs.releases import published_id
from ..runs.standing import standings
from .addresses import Addresses
from .model_runs import ModelRuns
from .names import safe_name
from .outbox import dequeue, enqueue, waiting
from .process import Logged
from .registry import CHAMPION, claim_model, clear_latest, update_version
from .roas_view import RECEIPT, VIEW_TAG, saved_view
from .store import experiment_id

_WITHDRAWN = "tags.status = 'withdrawn'"


def sync_outbox(client: MlflowClient, project: Project) -> Logged:
    """Update the runs in the outbox, those that a rollback has withdrawn, and the published or else the last one."""
    experiment = experiment_id(client, project.home, project.settings.name)
    addresses, name = Addresses.load(project.home), safe_name(project.settings.name)
    _exchange_receipt(client, project, experiment, addresses)
    claim_model(client, project, name)
    standing, latest = standings(project), published_id(project)
    withdrawn = {run_id for run_id in standing if standing[run_id].status == "withdrawn"}
    withdrawn -= {run.data.tags.get("refit") for run in client.search_runs([experiment], _WITHDRAWN)}
    clear_latest(client, experiment, keep=latest)
    logged, model_runs = Logged(experiment_id=experiment), ModelRuns(client, experiment, addresses)
    metrics: dict[str, float] = {}
    for run_id in sorted(
        {*waiting(project), *withdrawn, *filter(None, [latest or max(standing, default=None)])}
    ):
        # A damaged run waits until it is mended, and holds up no other.
        with suppress(DamagedFile):
            if run := stored_run(project, run_id):
                models = model_runs.update(run, standing.get(run_id), is_latest=run_id == latest)
                logged.runs[run_id] = {model: found.info.run_id for model, found in models.items()}
                if run_id == latest:
                    logged.champion_version = update_version(client, name, models["calibrated"])
                    client.set_registered_model_alias(name, CHAMPION, logged.champion_version)
                elif run_id in standing and standing[run_id].was_published:
                    update_version(client, name, models["calibrated"])
                metrics |= models["calibrated"].data.metrics
            dequeue(project, run_id)
    client.set_experiment_tag(experiment, VIEW_TAG, saved_view(metrics))
    return logged


def _exchange_receipt(client: MlflowClient, project: Project, experiment: str, addresses: Addresses) -> None:
    """Leave a new token with both the project and the experiment.

    If their last ones differ, the store is new, restored or another, or the name has changed, and every run
    is put in the outbox. So it is if Dagster has another address, since the runs link to it.
    """
    path, token = project.state / RECEIPT, client.get_experiment(experiment).tags.get("receipt")
    in_step = path.exists() and path.read_bytes() == f"{experiment} {token} {addresses.dagster}".encode()
    if not in_step or _has_lost_artifacts(client, project, experiment):
        for run in stored_runs(project):
            enqueue(project, run.id)
    client.set_experiment_tag(experiment, "receipt", token := secrets.token_hex(8))
    write_text(path, f"{experiment} {token} {addresses.dagster}")


def _has_lost_artifacts(client: MlflowClient, project: Project, experiment: str) -> bool:
    oldest = client.search_runs([experiment], "status = 'FINISHED'", max_results=1, order_by=["start_time"])
    return any(
        stored_run(project, run.data.tags.get("refit")) and not client.list_artifacts(run.info.run_id)
        for run in oldest
    )
