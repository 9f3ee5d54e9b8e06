"""The MLflow runs of a refit: one for each of its two models, and for each challenger."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient, pyfunc
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.models import Model
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from ..runs import MODELS, StoredRun
from ..runs.standing import Standing
from . import content
from .addresses import Addresses

_POSTERIOR = "posterior.nc"


@dataclass(frozen=True)
class ModelRuns:
    client: MlflowClient
    experiment: str
    addresses: Addresses

    def update(self, run: StoredRun, standing: Standing | None, *, is_latest: bool) -> dict[str, Run]:
        """Return the run of each model, up to date. One that is missing or was left unfinished is logged."""
        models = {}
        for found in self.client.search_runs([self.experiment], f"tags.refit = '{run.id}'"):
            if found.info.status != "RUNNING":
                models[found.data.tags["model"]] = found
            else:
                self.client.delete_run(found.info.run_id)
        for model in (*MODELS, *content.challengers(run)):
            logged = models.get(model) or self._log(run, model)
            # The published run is never pruned. If it has lost its posterior, MLflow's copy must stay.
            is_pruned = model not in MODELS or not (is_latest or run.posterior(model).exists())
            self._update_artifacts(run, model, logged, is_pruned)
            tags = content.standing_tags(run, standing, logged.data.tags, self.addresses)
            tags |= {"posterior": "pruned" if is_pruned else "kept"} if model in MODELS else {}
            tags |= {"latest": "true"} if is_latest else {}
            if changed := [RunTag(*tag) for tag in tags.items() - logged.data.tags.items()]:
                self.client.log_batch(logged.info.run_id, tags=changed)
            if model == "calibrated" and run.record.failed_checks and (run.folder / "report.html").exists():
                # A release changes the report's banner.
                self.client.log_artifact(logged.info.run_id, str(run.folder / "report.html"))
            models[model] = self.client.get_run(logged.info.run_id)
        return models

    def _log(self, run: StoredRun, model: str) -> Run:
        moment = int(run.record.created.timestamp() * 1000)
        tags, name = content.tags(run, model), content.run_name(run, model)
        logged = self.client.create_run(self.experiment, moment, tags, name)
        self.client.log_batch(
            logged.info.run_id,
            metrics=[Metric(key, value, moment, 0) for key, value in content.metrics(run, model).items()],
            params=[Param(key, value) for key, value in content.params(run, model).items()],
        )
        self.client.log_inputs(logged.info.run_id, content.datasets(run, model))
        self._log_artifacts(run, model, logged.info.run_id)
        self.client.set_terminated(logged.info.run_id, "FAILED" if "error" in tags else "FINISHED", moment)
        return logged

    def _update_artifacts(self, run: StoredRun, model: str, logged: Run, is_pruned: bool) -> None:
        present = {artifact.path for artifact in self.client.list_artifacts(logged.info.run_id)}
        if not present or not (is_pruned or "model" in present):
            self._log_artifacts(run, model, logged.info.run_id)
        elif is_pruned and "model" in present:
            # MLflow's client cannot delete an artifact. `mlflow gc` goes through the repository too.
            uri = logged.info.artifact_uri
            get_artifact_repository(uri, tracking_uri=self.client.tracking_uri).delete_artifacts("model")

    def _log_artifacts(self, run: StoredRun, model: str, mlflow_run_id: str) -> None:
        files = content.artifacts(run, model) | {f"model/{_POSTERIOR}": run.posterior(model)}
        with TemporaryDirectory() as folder:
            for name, path in files.items():
                if path.exists():
                    Path(folder, name).parent.mkdir(exist_ok=True)
                    Path(folder, name).symlink_to(path)
            if run.posterior(model).exists():
                description = Model(artifact_path="model", run_id=mlflow_run_id)
                pyfunc.add_to_model(description, loader_module=f"{__package__}.predictor", data=_POSTERIOR)
                description.save(Path(folder, "model", "MLmodel"))
            self.client.log_artifacts(mlflow_run_id, folder)
