"""Writes a study's tables and plot to its folder, and logs a run for each arm to MLflow."""

import math
import time
from pathlib import Path

import pandas as pd

from ..export import write_csv
from ..tracking.store import experiment_id, open_store
from .grades import ARM
from .plot import plot_grades
from .study import Study


def publish_study(study: Study, channels: pd.DataFrame, grades: pd.DataFrame, folder: Path) -> None:
    write_csv(grades, folder / "grades.csv")
    write_csv(channels, folder / "channels.csv")
    plot_grades(grades, folder / "grades.png")

    state = folder.resolve() / ".mmm"
    client = open_store(state)
    from mlflow.entities import Metric, Param

    experiment, now = experiment_id(client, state, "lab"), int(1000 * time.time())
    seeds = f"{study.seeds[0]} to {study.seeds[-1]}"
    for arm in grades.to_dict("records"):
        name = "{world}, {model}, {tests} tests".format(**arm)
        run = client.create_run(experiment, run_name=name, tags={"study": str(now)}).info.run_id
        client.log_batch(
            run,
            metrics=[
                Metric(key, value, now, 0)
                for key, value in arm.items()
                if key not in ARM and math.isfinite(value)
            ],
            params=[Param("seeds", seeds), *(Param(key, str(arm[key])) for key in ARM)],
        )
        client.set_terminated(run)
