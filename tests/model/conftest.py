import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config.model import ModelSettings
from mmm_pipeline.model import fit_model
from mmm_pipeline.panel import Panel
from mmm_pipeline.simulate import simulate

WEEKS = pd.date_range("2022-01-03", periods=130, freq="7D")


@pytest.fixture(scope="session")
def short():
    """Settings for a fit that is read for its medians."""

    def settings(draws=250, **changes):
        return ModelSettings(**changes, sampler={"draws": draws, "tune": 150, "retries": 0})

    return settings


@pytest.fixture(scope="session")
def business():
    return simulate("real", 2)


@pytest.fixture(scope="session")
def calibrated(business):
    return fit_model(business.panel, ModelSettings(), business.tests(4), calibrated=True)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def bursts(rng):
    """(week, channel): spend that varies a great deal, for no reason of demand."""
    return 100 * rng.lognormal(0, 0.5, (len(WEEKS), 2)) * (rng.random((len(WEEKS), 2)) < 0.7)


@pytest.fixture
def national(rng):
    """A panel of channels `a` and `b` from weekly series, with 1% noise on the outcome."""

    def panel(outcome, spend, **more):
        arrays = {
            name: value[:, None] if isinstance(value, np.ndarray) else value for name, value in more.items()
        }
        noisy = outcome + rng.normal(0, 0.01 * np.nanmean(outcome), len(outcome))
        return Panel(WEEKS, ("a", "b"), noisy[:, None], spend[:, None], **arrays)

    return panel
