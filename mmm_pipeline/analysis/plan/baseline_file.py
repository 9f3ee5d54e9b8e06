"""Reads the user's own plan for the coming weeks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...config.plan import MAX_WEEKS
from ...errors import InputError, suggest
from ...ingest.headers import Meaning, meaning, subject
from ...ingest.non_data import date_problems, entries_of, unit_row, unplaced_data
from ...ingest.sums import find_sums
from ...ingest.totals import find_totals
from ...panel import Panel
from ...tables import Table, looks_numeric, parse_dates, parse_numbers, read_table, with_joined_date
from ...tables.date_parts import find_date_parts
from ...tables.names import closest_spellings
from ...tables.numbers import currency_in
from ...tables.table import Mask
from ...tables.units import same_currency, unit_of, without_unit
from ...tables.vocabulary import CHANNEL, DATE, GEO, MONTH, TOTAL, first_named, mentions
from ..periods import in_period, weeks_of

_SHOWN = 10


@dataclass(frozen=True)
class _Layout:
    """The file's columns. `spend` gives each column of money its channel, or "" if `channel` does by row."""

    date: str | None
    geo: str | None
    channel: str | None
    spend: dict[str, str]
    monthly: bool = False

    @property
    def keys(self) -> list[str]:
        return [key for key in (self.date, self.geo, self.channel) if key]


def read_baseline(
    path: Path, name: str, panel: Panel, sheet: str | None = None
) -> tuple[dict[str, Any], pd.DatetimeIndex | None]:
    """The plan in the form that `plan.baseline` takes in mmm.yaml, and its coming weeks if it has dates.

    The file has a column for each channel, or `channel` and `spend`. `week` and `geo` are optional.
    """
    table = read_table(path, ["week", "date", "channel", "spend", *panel.paid], name=name, sheet=sheet)
    if not len(table):
        raise InputError(f"{name}: there are no rows below the header. Add the planned spend.")
    table, layout = _layout(table, panel)
    table = table.take(_data_rows(table, layout, panel))
    if not len(table):
        raise InputError(f"{name}: no row holds planned spend for a date or a channel. Add the rows.")
    date, geo = layout.date, layout.geo
    problems = _layout_problems(table, layout, panel)
    geos = read_names(table, geo, panel.geos, "a geo of the data", problems) if geo else ""
    weeks = np.zeros(len(table), int)
    if date:
        weeks = (_months if layout.monthly else _weeks)(table, date, panel, problems)
    labels = (
        read_names(table, layout.channel, panel.paid, "a paid channel", problems) if layout.channel else []
    )
    rows = pd.concat(
        pd.DataFrame(
            {
                "channel": channel or labels,
                "geo": geos,
                "week": weeks,
                "spend": read_amounts(table, column, problems),
            }
        )
        for column, channel in layout.spend.items()
    )
    if problems:
        raise InputError(*problems)
    sums = rows[rows["week"] >= 0].pivot_table("spend", ["channel", "geo"], "week", "sum", fill_value=0.0)
    days = pd.DatetimeIndex(panel.weeks[-1] + pd.to_timedelta(7 * (sums.columns + 1), "D"))
    periods = list(days.strftime("%Y-%m" if layout.monthly else "%Y-%m-%d"))
    if layout.monthly:
        days = pd.date_range(days[0], weeks_of(periods[-1], days[0])[-1], freq="7D")
    # A run's own table by month counts only the plan's weeks. Any other is for whole months.
    if layout.monthly and not table.find("current_spend"):
        spent = panel.spend[in_period(panel.weeks, periods[0])].sum(axis=0)
        by_row = [
            spent[panel.geos.index(own) if geo else slice(None), panel.channels.index(name)].sum()
            for name, own in sums.index
        ]
        sums.iloc[:, 0] = np.maximum(sums.iloc[:, 0] - by_row, 0)
    baseline: dict[str, Any] = {}
    for (channel, place), amounts in zip(sums.index, sums.to_numpy().tolist(), strict=True):
        schedule = dict(zip(periods, amounts, strict=True)) if date else amounts[0]
        baseline[channel] = baseline.get(channel, {}) | {place: schedule} if geo else schedule
    return baseline, days if date else None


def _layout(table: Table, panel: Panel) -> tuple[Table, _Layout]:
    if joined := find_date_parts(table, "week"):
        table = with_joined_date(table, joined)
    channels = {own: found[0] for own in table.columns if (found := _channel_named(own, panel))}
    others = [own for own in table.columns if own not in channels]
    date = joined or first_named(DATE, [own for own in others if not mentions(MONTH, own)])
    month = next((own for own in others if mentions(MONTH, own) and _holds_months(table, own)), None)
    monthly = month is not None and (date is None or looks_numeric(table.text(date)))
    date = month if monthly else date
    geo = None if panel.is_national else first_named(GEO, others)
    if channel := first_named(CHANNEL, [own for own in others if not looks_numeric(table.cells[own].texts)]):
        return table, _Layout(date, geo, channel, {_amount_column(table, channel): ""}, monthly)
    if not channels:
        raise InputError(
            f'{table.name}: give it a column for each channel, or the columns "channel" and "spend". '
            f"The channels are {', '.join(panel.paid)}."
        )
    return table, _Layout(date, geo, None, channels, monthly)


def _holds_months(table: Table, column: str) -> bool:
    days = pd.DatetimeIndex(parse_dates(table, column)[0].values).dropna()
    return len(days) > 0 and bool((days.day == 1).all())


def _channel_named(header: str, panel: Panel) -> list[str]:
    return closest_spellings(header, panel.paid) or closest_spellings(without_unit(header), panel.paid)


def _amount_column(table: Table, channel: str) -> str:
    """A run's own plan has `current_spend` beside `planned_spend`."""
    kinds = (Meaning.PLANNED, Meaning.SPEND, Meaning.AMOUNT, Meaning.COST)
    named = table.find("spend") or table.find("planned_spend")
    found = [named] if named else [own for own in table.columns if meaning(own) in kinds]
    if len(found) != 1:
        raise InputError(
            f'{table.name}: there is a column "{channel}" but none called "spend". Add or rename it.'
        )
    return found[0]


def _data_rows(table: Table, layout: _Layout, panel: Panel) -> Mask:
    """Without totals, units and notes. A row of money that has no place stays, to be refused by name."""
    figures = [parse_numbers(table, column).values for column in layout.spend]
    day = parse_dates(table, layout.date)[0].values if layout.date else np.zeros(len(table), "M8[D]")
    placed = ~np.isnat(day)
    for column, known in ((layout.channel, panel.paid), (layout.geo, panel.geos)):
        if column:
            names = {text for text in table.column(column).texts if closest_spellings(text, known)}
            placed &= np.isin(table.text(column), list(names))
    if not layout.keys:
        placed = np.arange(len(table)) == np.argmax(~np.isnan(figures).all(axis=0))
    _check_units(table, layout, unit_row(table, placed))
    if not placed.any():
        return ~placed
    # A round budget can equal the rest by chance, so only a row that shares its place can be their total.
    places = pd.DataFrame({key: table.text(key) for key in layout.keys} | {"": 0 * placed})
    entries = entries_of(
        table, figures, np.where(placed, day, day[placed][0]), [*layout.spend, *layout.keys], {}
    )
    counted = placed & ~(find_totals(entries, placed) & places.duplicated(keep=False).to_numpy())
    return np.asarray(counted | unplaced_data(table, placed, counted, figures))


def _check_units(table: Table, layout: _Layout, below: dict[str, str]) -> None:
    currencies = {}
    for column in layout.spend:
        header, unit = unit_of(column), unit_of(below.get(column, ""))
        if header.size != 1 or unit.size != 1:
            raise InputError(
                f'{table.name}, column "{column}": by its heading, it is not in whole units. Write the '
                "amounts as `mmm check` shows spend, and take the unit out of the heading."
            )
        currencies[column] = currency_in(table.column(column)) or header.currency or unit.currency
    for one, other in combinations(currencies, 2):
        if not same_currency(currencies[one], currencies[other]):
            raise InputError(
                f'{table.name}: "{one}" is in {currencies[one]}, but "{other}" is in {currencies[other]}. '
                "Convert one of them."
            )


def _is_called_total(header: str) -> bool:
    return mentions(TOTAL, header) and not subject(header)


def _layout_problems(table: Table, layout: _Layout, panel: Panel) -> list[str]:
    """In a file with a column for each channel, any other column of figures must be a total."""
    if layout.channel:
        return []
    figures = {
        own: parse_numbers(table, own).values
        for own in table.columns
        if own not in layout.keys and looks_numeric(table.text(own))
    }
    whole = np.nansum([figures[own] for own in layout.spend if own in figures], axis=0)
    problems = [
        f'{table.name}, column "{own}": this is not a paid channel. {suggest(own, panel.paid)}'
        for own, values in figures.items()
        if own not in layout.spend and meaning(own) is not Meaning.COUNTER and not _is_called_total(own)
        if not (len(layout.spend) > 1 and np.allclose(values, whole)) and own not in find_sums(figures)
    ]
    if not layout.keys and len(table) > 1:
        problems.append(
            f'{table.name}: there are {len(table)} rows but no dates. Call the column of dates "week".'
        )
    return problems


def read_names(table: Table, column: str, known: Sequence[str], kind: str, problems: list[str]) -> list[str]:
    texts = table.text(column)
    matched = {text: closest_spellings(text, known) for text in dict.fromkeys(texts)}
    for text in [text for text, matches in matched.items() if not matches][:_SHOWN]:
        problems.append(
            f'{table.place(texts.index(text), column)}: "{text}" is not {kind}. {suggest(text, known)}'
        )
    return [(matched[text] or [text])[0] for text in texts]


def read_amounts(table: Table, column: str, problems: list[str]) -> np.ndarray:
    parsed = parse_numbers(table, column)
    problems += parsed.problems()
    for index in np.flatnonzero(parsed.values < 0)[:_SHOWN]:
        problems.append(f"{table.place(index, column)}: planned spend cannot be negative. Correct the cell.")
    return np.nan_to_num(parsed.values)


def _months(table: Table, column: str, panel: Panel, problems: list[str]) -> np.ndarray:
    """Each row's first coming week, counted as `_weeks` counts. A month that is over gets -1."""
    (parsed,) = parse_dates(table, column)
    problems += date_problems(parsed, np.isnat(parsed.values))
    origin, months = (
        panel.weeks[-1] + pd.Timedelta(weeks=1),
        pd.DatetimeIndex(parsed.values).strftime("%Y-%m"),
    )
    ahead = {month: (weeks_of(month, origin) - origin).days // 7 for month in months.dropna().unique()}
    firsts = {month: max(own[0], 0) for month, own in ahead.items() if own[-1] >= 0}
    if not firsts:
        problems.append(
            f"{table.name}: every month is over by {origin.date()}, when the plan starts. Add the coming ones."
        )
    elif max(ahead[month][-1] for month in firsts) >= MAX_WEEKS:
        problems.append(f"{table.name}: a plan can reach {MAX_WEEKS} weeks ahead at most.")
    return np.array([firsts.get(month, -1) for month in months])


def _weeks(table: Table, column: str, panel: Panel, problems: list[str]) -> np.ndarray:
    """Each row's week, counted from the first after the data. Earlier rows are history, and get -1."""
    (parsed,) = parse_dates(table, column)
    blank = np.isnat(parsed.values)
    problems += date_problems(parsed, blank)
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
    elif len(missing := np.setdiff1d(np.arange(max(weeks.min(), 0), weeks.max()), weeks)):
        problems.append(
            f"{table.name}: there is no row for the week of {start + np.timedelta64(7 * missing[0], 'D')}. "
            "A plan needs every week from its first to its last. Write 0 for a dark week."
        )
    return weeks
