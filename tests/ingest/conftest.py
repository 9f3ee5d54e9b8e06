import numpy as np
import pandas as pd
import pytest
import yaml

from mmm_pipeline.config import load_project
from mmm_pipeline.errors import InputError
from mmm_pipeline.ingest import read_project
from mmm_pipeline.ingest.draft import start_project


class Folder:
    """A project of 20 weeks from Monday 2024-01-01, whose files and settings a test can replace."""

    def __init__(self, path):
        self.path = path
        rng = np.random.default_rng(0)
        self.weeks = list(pd.date_range("2024-01-01", periods=20, freq="7D").strftime("%Y-%m-%d"))
        self.days = list(pd.date_range("2024-01-01", periods=140).strftime("%Y-%m-%d"))
        self.sales = pd.DataFrame({"week": self.weeks, "revenue": rng.uniform(2e4, 3e4, 20).round(2)})
        tv, radio = rng.uniform(500, 3000, (2, 20)).round(2)
        self.media = pd.DataFrame({"week": self.weeks, "tv": tv, "radio": radio})
        self.ads = pd.DataFrame(
            [
                (day, platform, campaign, cost)
                for day in self.days
                for platform, campaign, cost in (
                    ("google", "Brand", 10),
                    ("google", "Generic", 20),
                    ("meta", "Reach", 5),
                )
            ],
            columns=["day", "platform", "campaign", "cost"],
        )
        self.long = {"file": "ads.csv", "date": "day", "channel_column": "platform", "amount": "cost"}
        self.wide = {"file": "media.csv", "date": "week", "channels": ["tv", "radio"]}
        self.write(sales=self.sales, media=self.media, ads=self.ads)

    def write(self, **files):
        for name, content in files.items():
            text = content if isinstance(content, str) else content.to_csv(index=False)
            (self.path / f"{name}.csv").write_text(text, encoding="utf-8")
        return self

    def project(self, sales=(), spend=None, **settings):
        settings["sales"] = {"file": "sales.csv", "date": "week", "outcome": "revenue", **dict(sales)}
        settings["sales"] = {key: value for key, value in settings["sales"].items() if value is not None}
        settings["spend"] = spend or self.wide
        (self.path / "mmm.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        return load_project(self.path)

    def read(self, as_of=None, **settings):
        return read_project(self.project(**settings), as_of)

    def draft(self, *names):
        """What `mmm init` makes of these files, by their names with or without `.csv`."""
        files = [self.path / (name if "." in name else f"{name}.csv") for name in names]
        return start_project(self.path, files, replace=True)

    def drafted(self, *names):
        self.draft(*names)
        return read_project(load_project(self.path))

    def table(self, **settings):
        return self.read(**settings).panel.to_frame()

    def notices(self, **settings):
        return "\n".join(self.read(**settings).notices)

    def refusal(self, **settings):
        with pytest.raises(InputError) as raised:
            self.read(**settings)
        return str(raised.value)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
