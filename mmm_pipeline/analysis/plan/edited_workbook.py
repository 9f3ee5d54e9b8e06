"""Reads back a workbook that the product wrote, with whatever the user has changed in it.

Its sheets give the same plan by channel, month, week and geo. A row is known to be edited where `planned_spend`
is no longer `current_spend` plus `change`, and the other sheets then follow it.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...ingest.non_data import date_problems
from ...panel import Floats, Panel
from ...tables import parse_dates, parse_numbers, read_table
from ...tables.files import sheet_names
from ...tables.vocabulary import TOTAL, mentions
from ..periods import period_names
from .baseline_file import read_amounts, read_names
from .refusals import amount

_KEYS = {"plan_weeks": "week", "plan_months": "month", "plan_geos": "geo", "plan": None}
_ROUNDING = 0.51  # in money, for each row


def is_own_workbook(path: Path, name: str) -> bool:
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                return False
    except OSError:
        return False  # The reader of any other file says why.
    try:
        read_table(path, ["week", "planned_spend"], name=name, sheet="plan_weeks")
    except InputError:
        return False
    return "plan" in sheet_names(path)


def read_edited(path: Path, name: str, panel: Panel) -> tuple[dict[str, Any], pd.DatetimeIndex]:
    """The plan in the form that `plan.baseline` takes in mmm.yaml, and its coming weeks."""
    problems: list[str] = []
    present = sheet_names(path)
    sheets = {title: _rows(path, name, title, panel, problems) for title in _KEYS if title in present}
    if problems:
        raise InputError(*problems)
    weeks = pd.DatetimeIndex(sorted(set(sheets["plan_weeks"]["key"])))
    if (coming := weeks[weeks > panel.weeks[-1]]).empty:
        raise InputError(
            f"{name}: its plan is over, as the data reach {panel.last_day}. Write a new workbook."
        )
    if ((weeks - panel.weeks[-1]).days % 7).to_numpy().any():
        raise InputError(f'{name}, sheet "plan_weeks": date each week by its {panel.weeks[0].day_name()}.')
    baseline: dict[str, Any] = {}
    for channel in dict.fromkeys(each for rows in sheets.values() for each in rows["channel"]):
        own = {title: _by_key(rows, channel) for title, rows in sheets.items()}
        weekly = pd.Series(_agreed(own, weeks, f'{name}, "{channel}"', problems), weeks.strftime("%Y-%m-%d"))
        geos = own["plan_geos"]["planned"] if "plan_geos" in own else pd.Series()
        by_geo = {geo: (weekly * spend / geos.sum()).to_dict() for geo, spend in geos.items() if geos.any()}
        baseline[channel] = by_geo or weekly.to_dict()
    if problems:
        raise InputError(*problems)
    return baseline, coming


def _rows(path: Path, name: str, title: str, panel: Panel, problems: list[str]) -> pd.DataFrame:
    """`channel`, `key`, `planned`, and whether it is `edited`. A row of totals that the user added is left out."""
    key = _KEYS[title]
    table = read_table(path, ["channel", "planned_spend"], name=name, sheet=title)
    table.require("channel", "planned_spend", *filter(None, [key]))
    labelled = [
        bool(text) and (text in panel.paid or not mentions(TOTAL, text)) for text in table.text("channel")
    ]
    table = table.take(np.array(labelled, bool))
    planned = read_amounts(table, "planned_spend", problems)
    written = np.full(len(table), np.nan)
    if table.find("current_spend") and table.find("change"):
        written = parse_numbers(table, "current_spend").values + parse_numbers(table, "change").values
    keys: Any = table.text(key) if key else ""
    if key == "week":
        (days,) = parse_dates(table, key)
        problems += date_problems(days, np.isnat(days.values))
        keys = pd.DatetimeIndex(days.values)
    elif key == "geo":
        keys = read_names(table, key, panel.geos, "a geo of the data", problems)
    elif key == "month":
        keys = [text[:7] for text in keys]
    channels = read_names(table, "channel", panel.paid, "a paid channel", problems)
    edited = np.abs(planned - written) > _ROUNDING
    return pd.DataFrame({"channel": channels, "key": keys, "planned": planned, "edited": edited})


def _by_key(rows: pd.DataFrame, channel: str) -> pd.DataFrame:
    return rows[rows["channel"] == channel].groupby("key").agg({"planned": "sum", "edited": "any"})


def _agreed(
    sheets: dict[str, pd.DataFrame], weeks: pd.DatetimeIndex, place: str, problems: list[str]
) -> Floats:
    """One channel's weekly spend. A coarser edit is spread as the weeks are, or evenly if they are dark."""
    weekly = sheets["plan_weeks"]["planned"].reindex(weeks, fill_value=0.0).to_numpy(copy=True)
    months, edited = (
        np.array(period_names(weeks, "month")),
        [title for title in sheets if sheets[title]["edited"].any()],
    )
    settled = sheets["plan_weeks"]["edited"].reindex(weeks, fill_value=False).to_numpy(copy=True)
    for title, rows in sheets.items():
        if title == "plan_weeks" or rows.empty:
            continue
        by_month = title == "plan_months"
        sums = (
            rows
            if by_month
            else pd.DataFrame([{"planned": rows["planned"].sum(), "edited": rows["edited"].any()}])
        )
        for key, (total, is_edited) in zip(sums.index, sums.to_numpy().tolist(), strict=True):
            own = months == key if by_month else np.ones(len(weeks), bool)
            agrees = abs(weekly[own].sum() - total) <= _ROUNDING * (own.sum() + len(rows))
            if is_edited and not settled[own].any() and own.any():
                like = weekly[own] if weekly[own].any() else np.ones(own.sum())
                weekly[own], settled[own] = total * like / like.sum(), True
            elif not agrees and (is_edited or not edited):
                problems.append(
                    f'{place}: the sheet "{title}" has {amount(total)}{f" for {key}" * by_month}, and the other sheets '
                    f"add up to {amount(weekly[own].sum())}. Make them agree, or name the one to use with --sheet "
                    "(plan.sheet in mmm.yaml)."
                )
    return weekly
