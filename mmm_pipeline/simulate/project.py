"""Writes a simulated business as a project folder, as a user would have it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from ..anchors import Anchor
from ..panel import Panel
from .business import Business
from .geo_tests import summed_over_geos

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
_GEO_SALES = """\
# The model is national. Sales and spend by geo serve only to design tests and to read them.
experiments:
  max_weeks: 8
  geo_sales:
    file: data/geos.csv
    date: week
    geo: geo
    outcome: revenue
    channels: [{channels}]
"""


def ending_by(business: Business, day: date) -> Business:
    """Return the business with the same figures, dated so that its last week is the last to end by `day`."""
    weeks = business.panel.weeks + timedelta(weeks=(day - business.panel.last_day).days // 7)
    return replace(business, panel=replace(business.panel, weeks=weeks))


def geo_test_files(business: Business, weeks: int, design_files: Sequence[str] = ()) -> dict[str, str]:
    """Return the files of a national project with sales by geo, after so many weeks of the business's history."""
    panel = business.panel.select_weeks(slice(weeks))
    files = project_files(replace(business, panel=summed_over_geos(panel)), ())
    files["mmm.yaml"] += _GEO_SALES.format(channels=", ".join(panel.channels))
    if design_files:
        tests = (f"    - {{id: {Path(name).stem}, design_file: {name}}}\n" for name in design_files)
        files["mmm.yaml"] += "  tests:\n" + "".join(tests)
    return files | {"data/geos.csv": _by_geo(panel).to_csv(index=False, lineterminator="\n")}


def _by_geo(panel: Panel) -> pd.DataFrame:
    frame = panel.to_frame().rename(columns={"outcome": "revenue"})
    amounts = ["revenue", *panel.channels]
    return frame[["week", "geo", *amounts]].round(dict.fromkeys(amounts, 2))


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
    write_files(folder, project_files(business, anchors, name))


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
