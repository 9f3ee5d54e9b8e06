"""A lab study in MLflow: a flat run for each arm, with equal metric names."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..errors import Notify, warn
from .process import LoggingProcess, Request
from .store import experiment_id

if TYPE_CHECKING:
    from mlflow import MlflowClient

_TIMEOUT_SECONDS = 120


def log_study(state: Path, grades: pd.DataFrame, settings: Sequence[str], notify: Notify = warn) -> None:
    """The columns named in `settings` become parameters, and the others metrics."""
    with LoggingProcess(state, state, _TIMEOUT_SECONDS, notify) as process:
        error = process.ask(Request(arms=grades.to_dict("records"), settings=settings)).error
    if error:
        notify(f"The study is not in MLflow: {error} Its tables are saved, and the same command logs it.")


def log_arms(client: "MlflowClient", state: Path, request: Request) -> None:
    from mlflow.entities import Metric, Param

    experiment, now = experiment_id(client, state, "lab"), int(1000 * time.time())
    for arm in request.arms:
        name = "{world}, {model}, {tests} tests".format(**arm)
        run = client.create_run(experiment, run_name=name, tags={"study": str(now)}).info.run_id
        params = [Param(key, str(arm.pop(key))) for key in request.settings]
        metrics = [Metric(key, value, now, 0) for key, value in arm.items() if math.isfinite(value)]
        client.log_batch(run, metrics=metrics, params=params)
        client.set_terminated(run)
