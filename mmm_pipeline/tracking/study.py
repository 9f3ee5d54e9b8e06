"""A lab study in MLflow: a flat run for each arm, with equal metric names."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .store import experiment_id, open_store


def log_study(state: Path, grades: pd.DataFrame, settings: Sequence[str]) -> None:
    """The columns named in `settings` become parameters, and the others metrics."""
    client = open_store(state)
    from mlflow.entities import Metric, Param

    experiment, now = experiment_id(client, state, "lab"), int(1000 * time.time())
    for arm in grades.to_dict("records"):
        name = "{world}, {model}, {tests} tests".format(**arm)
        run = client.create_run(experiment, run_name=name, tags={"study": str(now)}).info.run_id
        params = [Param(key, str(arm.pop(key))) for key in settings]
        metrics = [Metric(key, value, now, 0) for key, value in arm.items() if math.isfinite(value)]
        client.log_batch(run, metrics=metrics, params=params)
        client.set_terminated(run)
