"""Reads the user's own plan for the coming weeks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...config.plan import MAX_WEEKS
from ...errors import InputError, suggest
from ...panel import Panel
from ...tables import Table, looks_numeric, name_key, parse_dates, parse_numbers, read_table
from ...tables.names import closest_spellings

_DATE = ("week", "date", "week_start", "day")
_GEO = ("geo", "region")
_AMOUNT = ("spend", "planned_spend", "amount", "budget", "cost")
_TOTALS = ("total", "totals", "grandtotal", "sum")
_SHOWN = 10


def read_baseline(path: Path, name: str, panel: Panel) -> tuple[dict[str, Any], int | None]:
    """The plan in the form that `plan.baseline` takes in mmm.yaml, and its weeks if it has dates.

    The file has a column for each channel, or `channel` and `spend`. `week` and `geo` are optional.
    """
    table = read_table(path, [*_DATE, "channel", *_AMOUNT, *panel.paid], name=name)
    date, geo = _first(table, _DATE), None if panel.is_national else _first(table, _GEO)
    for label in filter(None, (date, geo, table.find("channel"))):
        table = table.take(np.array([not _is_total(text, panel) for text in table.text(label)], bool))
    if not len(table):
        raise InputError(f"{name}: there are no rows below the header. Add the planned spend.")
    problems: list[str] = []
    geos = _names(table, geo, panel.geos, "a geo of the data", problems) if geo else ""
    weeks = _weeks(table, date, panel, problems) if date else np.zeros(len(table), int)
    rows = pd.concat(
        pd.DataFrame(
            {"channel": channel, "geo": geos, "week": weeks, "spend": _amounts(table, column, problems)}
        )
        for channel, column in _spend_columns(table, panel, {date, geo}, problems)
    )
    if problems:
        raise InputError(*problems)
    sums = rows[rows["week"] >= 0].pivot_table("spend", ["channel", "geo"], "week", "sum", fill_value=0.0)
    baseline: dict[str, Any] = {}
    for (channel, place), amounts in zip(sums.index, sums.to_numpy().tolist(), strict=True):
        schedule = tuple(amounts) if date else amounts[0]
        baseline[channel] = baseline.get(channel, {}) | {place: schedule} if geo else schedule
    return baseline, len(sums.columns) if date else None


def _first(table: Table, names: Sequence[str]) -> str | None:
    return next(filter(None, map(table.find, names)), None)


def _is_total(text: str, panel: Panel) -> bool:
    return name_key(text).rstrip(":") in _TOTALS and text not in (*panel.channels, *panel.geos)


def _spend_columns(
    table: Table, panel: Panel, labels: set[str | None], problems: list[str]
) -> list[tuple[str | list[str], str]]:
    """Each column of money, after its channel or each row's."""
    if table.find("channel"):
        if (column := _first(table, _AMOUNT)) is None:
            raise InputError(
                f'{table.name}: there is a column "channel" but none called "spend". Add or rename it.'
            )
        return [(_names(table, "channel", panel.paid, "a paid channel", problems), column)]
    found: list[tuple[str | list[str], str]] = []
    for column in table.columns:
        if column in labels or _is_total(column, panel):
            continue
        if matches := closest_spellings(column, panel.paid):
            found.append((matches[0], column))
        elif looks_numeric(table.text(column)):
            problems.append(
                f'{table.name}, column "{column}": this is not a paid channel. {suggest(column, panel.paid)}'
            )
    if not found:
        raise InputError(
            *problems,
            f'{table.name}: give it a column for each channel, or the columns "channel" and "spend".',
        )
    if not any(labels) and len(table) > 1:
        problems.append(
            f'{table.name}: there are {len(table)} rows but no dates. Call the column of dates "week".'
        )
    return found


def _names(table: Table, column: str, known: Sequence[str], kind: str, problems: list[str]) -> list[str]:
    texts = table.text(column)
    matched = {text: closest_spellings(text, known) for text in dict.fromkeys(texts)}
    for text in [text for text, matches in matched.items() if not matches][:_SHOWN]:
        problems.append(
            f'{table.place(texts.index(text), column)}: "{text}" is not {kind}. {suggest(text, known)}'
        )
    return [(matched[text] or [text])[0] for text in texts]


def _amounts(table: Table, column: str, problems: list[str]) -> np.ndarray:
    parsed = parse_numbers(table, column)
    problems += parsed.problems()
    for index in np.flatnonzero(parsed.values < 0)[:_SHOWN]:
        problems.append(f"{table.place(index, column)}: planned spend cannot be negative. Correct the cell.")
    return np.nan_to_num(parsed.values)


def _weeks(table: Table, column: str, panel: Panel, problems: list[str]) -> np.ndarray:
    """Each row's week, counted from the first after the data. Earlier rows are history, and get -1."""
    (parsed,) = parse_dates(table, column)
    problems += parsed.problems()
    blank = np.isnat(parsed.values)
    for index in np.flatnonzero(blank & ~parsed.unreadable)[:_SHOWN]:
        problems.append(f"{table.place(index, column)}: the date is blank. Fill it in, or remove the row.")
    start = np.datetime64(panel.last_day) + np.timedelta64(1, "D")
    weeks = np.where(blank, -1, np.maximum((parsed.values - start).astype(int) // 7, -1))
    if blank.any():
        return weeks
    weekdays = pd.DatetimeIndex(parsed.values).day_name().unique().tolist()
    if len(weekdays) == 1 and weekdays[0] != (own := panel.weeks[0].day_name()):
        problems.append(
            f"{table.name}: its weeks start on {weekdays[0]}, and the data's on {own}. "
            f"Date each week by its {own}; the first is {start}."
        )
    elif weeks.max() < 0:
        problems.append(
            f"{table.name}: every date is before {start}, when the plan starts. Add the coming weeks."
        )
    elif weeks.max() >= MAX_WEEKS:
        problems.append(
            f"{table.place(int(weeks.argmax()), column)}: a plan can reach {MAX_WEEKS} weeks ahead at most."
        )
    elif len(missing := np.setdiff1d(np.arange(weeks.max()), weeks)):
        problems.append(
            f"{table.name}: there is no row for the week of {start + np.timedelta64(7 * missing[0], 'D')}. "
            f"The plan starts on {start}, right after the data, and needs every week from then on. Write 0 "
            "for a dark week."
        )
    return weeks
