"""A design as a workbook for whoever buys the media: a sheet for each channel, with its geos' weekly budgets."""

import re
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from ...ledger import GeoDesign
from ...panel import Floats

_OVERVIEW, _INSTRUCTIONS = "Overview", "Instructions"
# Excel keeps the name History for itself.
_TAKEN = (_OVERVIEW, _INSTRUCTIONS, "History")
_LONGEST_NAME = 31


def buyer_sheets(design: GeoDesign, usual: Floats, remarks: Sequence[str] = ()) -> dict[str, pd.DataFrame]:
    """`usual` is the design's (week, geo, channel) spend with no test."""
    names, budgets = _sheet_names(design.channels), usual * design.multiples
    overview = {
        "Channel": design.channels,
        "Sheet": names,
        "Low multiple": design.multiples.min(axis=0),
        "High multiple": design.multiples.max(axis=0),
        "Usual spend": usual.sum(axis=(0, 1)),
        "Spend in the test": budgets.sum(axis=(0, 1)),
    }
    sheets = {
        _INSTRUCTIONS: pd.DataFrame({"What to do": [*_instructions(design), *remarks]}),
        _OVERVIEW: pd.DataFrame(overview),
    }
    weeks = [f"Week of {design.start + timedelta(weeks=week)}" for week in range(len(usual))]
    for i, name in enumerate(names):
        columns = {
            "Geo": design.geos,
            "Arm": np.where(design.multiples[:, i] > 1, "high", "low"),
            "Multiple": design.multiples[:, i],
            "Usual spend": usual[..., i].sum(axis=0).round(2),
            "Spend in the test": budgets[..., i].sum(axis=0).round(2),
            **dict(zip(weeks, budgets[..., i].round(2), strict=True)),
        }
        sheets[name] = pd.DataFrame(columns).sort_values("Arm", kind="stable")
    return sheets


def _instructions(design: GeoDesign) -> list[str]:
    return [
        f"From {design.start} to {design.end}, run each channel at the budgets on its sheet.",
        "Two campaigns a channel are enough: one for its high geos, one for its low.",
        "If a channel's total changes, keep each geo's multiple of its usual share.",
        "Switch off anything that moves budget between geos by itself.",
        "Geos and channels that are not listed spend as usual.",
        f"Afterwards spend as usual, and start no other geo test before {design.read_until + timedelta(days=1)}.",
        "Keep a record of what each geo really spent.",
    ]


def _sheet_names(channels: Sequence[str]) -> list[str]:
    """Excel takes 31 UTF-16 units, none of []:*?/\\ and no apostrophe at either end, and ignores case."""
    names: list[str] = []
    for channel in channels:
        plain = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", channel)
        taken = {name.casefold() for name in (*_TAKEN, *names)}
        endings = ("", *(f" ({number})" for number in range(2, len(taken) + 2)))
        names.append(next(name for end in endings if (name := _cut(plain, end)).casefold() not in taken))
    return names


def _cut(name: str, ending: str) -> str:
    units = name.encode("utf-16-le")[: 2 * (_LONGEST_NAME - len(ending))]
    return (units.decode("utf-16-le", "ignore").strip("' ") or "channel") + ending
