"""The registered model: a version for each run that was published, and the alias that follows out/latest."""

from mlflow import MlflowClient
from mlflow.entities import Run

from ..config import Project
from ..runs import stored_run
from .addresses import chosen_tracking_uri

CHAMPION = "champion"
_VERSION_TAGS = ("refit", "week", "status", "posterior")
_DESCRIPTION = "Calibrated models, one version per published run."
_PRUNED = "Cannot be loaded: its posterior was pruned. `mmm rebuild` fits the run again."


def claim_model(client: MlflowClient, project: Project, name: str) -> None:
    """Register the model if it is missing, and take the champion from the project's earlier names."""
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name, description=_DESCRIPTION)
    # A folder keeps its inode when it is renamed. A copy has the same runs, but is another project.
    folder, is_shared = str(project.folder.stat().st_ino), project.member or chosen_tracking_uri()
    client.set_registered_model_tag(name, "folder", folder)
    for model in client.search_registered_models(f"tags.folder = '{folder}'" if is_shared else None):
        is_ours = "folder" in model.tags or model.description == _DESCRIPTION
        if is_ours and model.name != name and CHAMPION in model.aliases:
            champion = client.get_model_version_by_alias(model.name, CHAMPION)
            if stored_run(project, champion.tags.get("refit")):
                client.delete_registered_model_alias(model.name, CHAMPION)
                clear_latest(client, client.get_run(str(champion.run_id)).info.experiment_id)


def update_version(client: MlflowClient, name: str, calibrated: Run) -> str:
    """Return the number of the run's version, which is made if it is missing and tagged as the run is."""
    run_id, source = calibrated.info.run_id, f"{calibrated.info.artifact_uri}/model"
    tags = {key: calibrated.data.tags[key] for key in _VERSION_TAGS if key in calibrated.data.tags}
    known = client.search_model_versions(f"name = '{name}' AND run_id = '{run_id}'")
    version = known[0] if known else client.create_model_version(name, source, run_id, tags)
    users_text = (version.description or "").removeprefix(_PRUNED).strip()
    description = f"{_PRUNED} {users_text}".strip() if tags["posterior"] == "pruned" else users_text
    if description != (version.description or ""):
        client.update_model_version(name, version.version, description)
    for key, value in tags.items() - version.tags.items():
        client.set_model_version_tag(name, version.version, key, value)
    return str(version.version)


def clear_latest(client: MlflowClient, experiment: str, keep: str | None = None) -> None:
    """Take the tag `latest` from the runs of every refit but `keep`."""
    for run in client.search_runs([experiment], "tags.latest = 'true'"):
        if run.data.tags.get("refit") != keep:
            client.delete_tag(run.info.run_id, "latest")
