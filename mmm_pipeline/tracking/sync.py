"""Bringing MLflow in step with the stored runs. Any pass may be cut short and done again."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient, pyfunc
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from ..config import Project
from ..errors import DamagedFile
from ..runs import MODELS, StoredRun, decisions, published_run, stored_run
from ..runs.releases import Decision
from . import content
from .addresses import Addresses
from .names import safe_name
from .outbox import dequeue, follow_store, waiting
from .process import Logged
from .store import experiment_id

CHAMPION = "champion"
_POSTERIOR = "posterior.nc"


def sync_outbox(client: MlflowClient, project: Project) -> Logged:
    follow_store(project, _has_lost_history(client, project))
    experiment = experiment_id(client, project.home, project.settings.name)
    logged = Logged(experiment_id=experiment)
    latest_decision = {decision.run_id: decision for decision in decisions(project)}
    addresses = Addresses.load(project.home)
    for run_id in waiting(project):
        # A damaged run waits until it is mended, and holds up no other.
        with suppress(DamagedFile):
            if run := stored_run(project, run_id):
                logged.runs[run_id] = _update(client, experiment, run, latest_decision.get(run_id), addresses)
            dequeue(project, run_id)
    if published := published_run(project):
        calibrated = _logged_models(client, experiment, published, addresses)["calibrated"]
        logged.champion_version = _crown(client, safe_name(project.settings.name), published, calibrated)
    return logged


def _has_lost_history(client: MlflowClient, project: Project) -> bool:
    """Whether the experiment is new, or the files of its oldest run are gone."""
    if (experiment := client.get_experiment_by_name(project.settings.name)) is None:
        return True
    finished = "attributes.status = 'FINISHED'"
    oldest = client.search_runs([experiment.experiment_id], finished, max_results=1, order_by=["start_time"])
    return any(
        stored_run(project, run.data.tags.get("refit")) and not client.list_artifacts(run.info.run_id)
        for run in oldest
    )


def _update(
    client: MlflowClient, experiment: str, run: StoredRun, decision: Decision | None, addresses: Addresses
) -> dict[str, str]:
    """Bring one refit's MLflow runs up to date, and return their ids by model."""
    models = _logged_models(client, experiment, run, addresses)
    for model, found in models.items():
        if not client.list_artifacts(found.info.run_id):
            _log_artifacts(client, run, model, found.info.run_id)
        if decision:
            tags = [RunTag("status", decision.action), RunTag("reason", decision.reason[:5000])]
            client.log_batch(found.info.run_id, tags=tags)
        if not run.posterior(model).exists():
            _prune(client, found)
    return {model: found.info.run_id for model, found in models.items()}


def _logged_models(
    client: MlflowClient, experiment: str, run: StoredRun, addresses: Addresses
) -> dict[str, Run]:
    """The MLflow run of each model, logged now if it is missing or was left unfinished."""
    models = {}
    for found in client.search_runs([experiment], f"tags.refit = '{run.id}'"):
        if found.info.status == "FINISHED":
            models[found.data.tags["model"]] = found
        else:
            client.delete_run(found.info.run_id)
    return {model: models.get(model) or _log(client, experiment, run, model, addresses) for model in MODELS}


def _log(client: MlflowClient, experiment: str, run: StoredRun, model: str, addresses: Addresses) -> Run:
    moment = int(run.record.created.timestamp() * 1000)
    name = f"{model} {run.record.last_week}"
    logged = client.create_run(experiment, moment, content.tags(run, model, addresses), name)
    run_id = logged.info.run_id
    client.log_batch(
        run_id,
        metrics=[Metric(key, value, moment, 0) for key, value in content.metrics(run, model).items()],
        params=[Param(key, value) for key, value in content.params(run, model).items()],
    )
    client.log_inputs(run_id, content.datasets(run, model))
    _log_artifacts(client, run, model, run_id)
    client.set_terminated(run_id, end_time=moment)
    return logged


def _log_artifacts(client: MlflowClient, run: StoredRun, model: str, mlflow_run_id: str) -> None:
    with TemporaryDirectory() as folder:
        _gather_artifacts(run, model, mlflow_run_id, Path(folder))
        client.log_artifacts(mlflow_run_id, folder)


def _gather_artifacts(run: StoredRun, model: str, mlflow_run_id: str, folder: Path) -> None:
    """Links to the run's files, under the names they get in MLflow."""
    tables = run.table_names if model == "calibrated" else ("roas", "diagnostics", "checks")
    files = {f"tables/{table}.csv": run.folder / f"{table}.csv" for table in tables}
    files["settings.json"] = run.input("settings.json")
    if model == "calibrated":
        pages = (*run.folder.glob("*.html"), *run.folder.glob("*.xlsx"), *run.folder.glob("plots/*"))
        files |= {str(path.relative_to(run.folder)): path for path in pages}
    files[f"model/{_POSTERIOR}"] = run.posterior(model)
    for name, path in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if path.exists():
            (folder / name).symlink_to(path)
    description = Model(artifact_path="model", run_id=mlflow_run_id)
    pyfunc.add_to_model(description, loader_module=f"{__package__}.predictor", data=_POSTERIOR)
    description.save(folder / "model" / "MLmodel")


def _prune(client: MlflowClient, logged: Run) -> None:
    if "posterior" not in logged.data.tags:
        repository = get_artifact_repository(logged.info.artifact_uri, tracking_uri=client.tracking_uri)
        if repository.list_artifacts("model"):
            repository.delete_artifacts("model")
        client.set_tag(logged.info.run_id, "posterior", "pruned")


def _crown(client: MlflowClient, name: str, run: StoredRun, calibrated: Run) -> str:
    """Point the alias at the published run's version, which is made on its first publication."""
    try:
        client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        client.create_registered_model(name, description="Calibrated models, one version per published run.")
    run_id = calibrated.info.run_id
    known = [found for found in client.search_model_versions(f"run_id = '{run_id}'") if found.name == name]
    tags = {"refit": run.id, "week": str(run.record.last_week)}
    source = f"{calibrated.info.artifact_uri}/model"
    version = known[0] if known else client.create_model_version(name, source, run_id, tags)
    client.set_registered_model_alias(name, CHAMPION, version.version)
    return str(version.version)
