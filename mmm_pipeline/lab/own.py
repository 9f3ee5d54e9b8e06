"""The lab on a user's own spend history: what could this data recover, if the truth were known?"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..config import load_project
from ..config.model import Priors
from ..ingest import read_project
from ..model import check_settings
from .study import Study


def on_own_spend(study: Study, folder: Path) -> Study:
    """With the project's model settings, less those that speak of its real sales, which are not simulated."""
    project = load_project(folder)
    panel, settings = read_project(project).panel, project.settings.model
    check_settings(panel, settings)
    neutral = settings.model_copy(update={"priors": Priors(), "channels": {}, "control_signs": {}})
    return replace(study, spend_of=panel, settings=neutral)


def by_channel(channels: pd.DataFrame) -> pd.DataFrame:
    rows = channels[channels["model"] == "calibrated"]
    errors = rows.assign(error=np.log(rows["roas"] / rows["truth"]).abs())
    return errors.pivot_table("error", "channel", "tests").rename(columns="{} tests".format).reset_index()
