import csv
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model import fit_model
from mmm_pipeline.simulate import WORLDS as BUSINESSES
from mmm_pipeline.simulate import simulate
from tests.support.geo_worlds import WORLDS, geo_sales


@pytest.fixture(scope="session")
def business():
    return simulate(replace(BUSINESSES["real"], channels=4, flighted=0), 1)


@pytest.fixture(scope="session")
def fit(business):
    settings = ModelSettings().with_sampler(draws=500, tune=150, retries=0)
    return fit_model(business.panel, settings, business.tests(1), calibrated=True)


@pytest.fixture
def holdout():
    """Makes 20 geos' daily sales. NO, NA and g2 to g5 stop spending from 2024-07-01 to 07-28; ROAS is 3."""

    def make(carryover=0.0, weeks_after=0, seed=0):
        weeks = 30 + weeks_after
        sales = geo_sales(np.random.default_rng(seed), WORLDS["daily, independent noise"], 20, weeks)
        usual = np.broadcast_to(0.1 * sales.mean(axis=0), sales.shape)
        paused = np.isin(np.arange(weeks), range(26, 30)) * 1.0
        treated = np.arange(20) < 6
        lost = 3 * usual * np.outer(np.repeat(lfilter([1 - carryover], [1, -carryover], paused), 7), treated)
        index = pd.MultiIndex.from_product(
            [pd.date_range("2024-01-01", periods=7 * weeks), ["NO", "NA", *(f"g{i}" for i in range(2, 20))]],
            names=["day", "geo"],
        )
        cost = usual * (1 - np.outer(np.repeat(paused, 7), treated))
        return (
            pd.DataFrame({"sales": (sales - lost).ravel(), "cost": cost.ravel()}, index)
            .round(2)
            .reset_index()
        )

    return make


@pytest.fixture
def readout(tmp_path):
    """Runs `mmm readout` on a table, and gives its row and what it said."""

    def run(table, *options, **saving):
        table.to_csv(tmp_path / "geos.csv", index=False, **saving)
        usual = (
            "--date day --geo geo --outcome sales --treated NO,NA,g2,g3,g4,g5 --channel tv --design holdout"
        )
        dates = "--start 2024-07-01 --end 2024-07-28"
        arguments = [
            "readout",
            str(tmp_path / "geos.csv"),
            *usual.split(),
            *dates.split(),
            *map(str, options),
        ]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        (row,) = csv.DictReader(io.StringIO(result.stdout))
        return row, result.stderr

    return run
