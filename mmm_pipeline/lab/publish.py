"""Writes a study's tables and plot to its folder, and logs a run for each arm to MLflow."""

from pathlib import Path

import pandas as pd

from ..export import write_csv
from ..tracking.study import log_study
from .grades import ARM
from .plot import plot_grades
from .study import Study


def publish_study(study: Study, channels: pd.DataFrame, grades: pd.DataFrame, folder: Path) -> None:
    write_csv(grades, folder / "grades.csv")
    write_csv(channels, folder / "channels.csv")
    plot_grades(grades, folder / "grades.png")
    seeds = f"{study.seeds[0]} to {study.seeds[-1]}"
    log_study(folder.resolve() / ".mmm", grades.assign(seeds=seeds), [*ARM, "seeds"])
