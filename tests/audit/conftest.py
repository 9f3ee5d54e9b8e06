from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from mmm_pipeline.config import load_project
from mmm_pipeline.ledger import read_ledger
from mmm_pipeline.model import fit_model
from mmm_pipeline.panel import Panel

SETTINGS = """\
sales: {file: data.csv, date: week, outcome: revenue}
spend: [{file: data.csv, date: week, channels: [tv, search, social]}]
anchors: anchors.csv
model:
  ageing: 0
  sampler: {draws: 1200, tune: 150, retries: 0}
"""


class Shop:
    """Two years of a business with a known truth, whose history says little about its media."""

    channels = ("tv", "search", "social")
    weeks = pd.date_range("2023-01-02", periods=104, freq="7D")

    def __init__(self, folder):
        rng = np.random.default_rng(3)
        self.spend = 5_000 * rng.lognormal(0, 0.1, (104, 3))
        self.base = rng.normal(100_000, 3_000, 104)
        (folder / "mmm.yaml").write_text(SETTINGS)
        self.project = load_project(folder)
        self.settings = self.project.settings
        self.roas = self.effects(self.spend).sum(axis=0) / self.spend.sum(axis=0)

    def effects(self, spend):
        """(week, channel). TV keeps 0.6 of its effect from week to week."""
        padded = np.vstack([np.full((30, 3), 5_000), spend])
        stock = np.column_stack(
            [lfilter([1 - a], [1, -a], padded[:, i]) for i, a in enumerate([0.6, 0.1, 0.3])]
        )[30:]
        return np.array([20_000, 30_000, 10_000]) * stock / (stock + 5_000)

    def arm(self, channel, first, weeks, multiple):
        spend = self.spend.copy()
        spend[first : first + weeks, [self.channels.index(name) for name in channel.split("+")]] *= multiple
        return spend

    def test(self, channel="tv", first=80, weeks=6, cooldown=8, low=0, high=1, error=0.1, **cells):
        """The row of a test that measured the truth exactly."""
        arms = [self.arm(channel, first, weeks, multiple) for multiple in (high, low)]
        lift = (self.effects(arms[0]) - self.effects(arms[1]))[first : first + weeks + cooldown].sum()
        start = self.weeks[first].date()
        return {
            "id": f"{channel} {first}",
            "channel": channel,
            "metric": "lift",
            "estimate": lift,
            "se": error * lift,
            "start": start,
            "end": start + timedelta(weeks=weeks, days=-1),
            "read_until": start + timedelta(weeks=weeks + cooldown, days=-1),
            "spend_low": low,
            "spend_high": high,
            "spend": (arms[0] - arms[1]).sum(),
        } | cells

    def panel(self, spend=None):
        spend = self.spend if spend is None else spend
        outcome = self.base + self.effects(spend).sum(axis=1)
        return Panel(self.weeks, self.channels, outcome[:, None], spend[:, None])

    def ledger(self, *rows, spend=None):
        table = pd.DataFrame(rows) if rows else pd.DataFrame(columns=["id", "channel", "metric", "estimate"])
        table.to_csv(self.project.folder / "anchors.csv", index=False)
        return read_ledger(self.project, self.panel(spend), record=False)

    def fit(self, *rows, spend=None, **model):
        ledger = self.ledger(*rows, spend=spend)
        assert all(check.status != "fail" for check in ledger.checks)
        return fit_model(
            self.panel(spend), self.settings.model.model_copy(update=model), ledger.live, calibrated=True
        )


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def naive(shop):
    return fit_model(shop.panel(), shop.settings.model, calibrated=False)


@pytest.fixture(scope="session")
def untested(shop):
    return shop.fit()


@pytest.fixture(scope="session")
def tv_tested(shop):
    return shop.fit(shop.test())
