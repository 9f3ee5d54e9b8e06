from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmm_pipeline.config import load_project
from mmm_pipeline.ledger import read_ledger
from mmm_pipeline.panel import Panel

SETTINGS = """\
sales: {file: data.csv, date: week, outcome: revenue}
spend:
  - {file: data.csv, date: week, channels: [tv, search, Canal+]}
"""


@pytest.fixture
def panel():
    """2024-01-01 to 2025-06-29. Each channel spends about 5,000 a week, beside 200,000 of sales."""
    rng = np.random.default_rng(0)
    return Panel(
        weeks=pd.date_range("2024-01-01", periods=78, freq="7D"),
        channels=("tv", "search", "Canal+"),
        outcome=rng.normal(200_000, 5_000, (78, 1)),
        spend=rng.normal(5_000, 300, (78, 1, 3)),
    )


@pytest.fixture
def geo_panel(panel):
    shares = np.array([0.2, 0.3, 0.5])
    return replace(
        panel, geos=("NO", "NA", "west"), outcome=panel.outcome * shares, spend=panel.spend * shares[:, None]
    )


@pytest.fixture
def project(tmp_path, panel):
    (tmp_path / "mmm.yaml").write_text(SETTINGS + "anchors: anchors.csv\n")
    panel.to_frame().rename(columns={"outcome": "revenue"}).to_csv(tmp_path / "data.csv", index=False)
    return load_project(tmp_path)


@pytest.fixture
def read(project, panel):
    """Writes a table whose rows are changes to one ordinary holdout, and reads it."""
    usual = {
        "channel": "tv",
        "metric": "roas",
        "estimate": 2,
        "se": 0.4,
        "start": "2024-06-03",
        "end": "2024-07-14",
    }

    def write_and_read(*rows, panel=panel, record=False, **options):
        table = pd.DataFrame(
            [{"id": name} | usual | row for name, row in zip("abcdefgh", rows, strict=False)]
        )
        table.to_csv(project.folder / "anchors.csv", index=False)
        return read_ledger(project, panel, record=record, **options)

    return write_and_read
