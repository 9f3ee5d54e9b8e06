"""Writes a simulated business as a project folder, as a user would have it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..anchors import Anchor
from .business import Business

_SETTINGS = """\
# A simulated business. Its planners spend when demand is coming, so history flatters its media.
name: {name}
sales:
  file: data/sales.csv
  date: week
  outcome: revenue{sales_geo}
  controls: [price, promotion]
spend:
  - file: data/spend.csv
    date: week{spend_geo}
    channel_column: channel
    amount: cost
anchors: anchors.csv
currency: USD
margin: {margin:.2f}
"""


def project_files(business: Business, anchors: Sequence[Anchor], name: str = "demo") -> dict[str, str]:
    """Each file's path in the project folder, and its text."""
    panel, frame = business.panel, business.panel.to_frame()
    keys = ["week"] if panel.is_national else ["week", "geo"]
    sales = frame[[*keys, "outcome", *panel.controls]].rename(columns={"outcome": "revenue"})
    spend = frame.melt(keys, list(panel.channels), "channel", "cost")
    geo = {"sales_geo": "\n  geo: geo", "spend_geo": "\n    geo: geo"}
    settings = _SETTINGS.format(
        name=name, margin=business.margin, **{k: "" if panel.is_national else v for k, v in geo.items()}
    )
    columns = [
        "id",
        "channel",
        "metric",
        "estimate",
        "se",
        "start",
        "end",
        "read_until",
        "spend_low",
        "spend_high",
        "spend",
    ]
    tests = pd.DataFrame(
        [vars(anchor) | {"channel": "+".join(anchor.channels)} for anchor in anchors], columns=columns
    )
    tables = {
        "data/sales.csv": sales.round({"revenue": 2, "price": 4}),
        "data/spend.csv": spend.round({"cost": 2}),
        "anchors.csv": tests.round(2),
    }
    return {"mmm.yaml": settings} | {
        path: table.to_csv(index=False, lineterminator="\n") for path, table in tables.items()
    }


def write_project(folder: Path, business: Business, anchors: Sequence[Anchor], name: str = "demo") -> None:
    for path, text in project_files(business, anchors, name).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
