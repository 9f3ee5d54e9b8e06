"""What a file's columns hold, going by their headers and their figures."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...panel import Floats
from ...tables import Table, holds_dates, looks_numeric, names_last_day, parse_dates, parse_numbers
from ...tables import vocabulary as v
from ...tables.date_parts import find_date_parts, with_joined_date
from ...tables.units import Unit, unit_of
from ...tables.vocabulary import first_named, mentions
from ..headers import Meaning, meaning, subject
from ..non_data import entries_of, unit_row
from ..periods import Days
from ..sums import find_sums, is_counter
from ..totals import find_totals

type Draft = dict[str, Any]
"""A source's settings."""

_PROFILED_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class Profile:
    """A file's dated rows. `file` is its path or glob in mmm.yaml, and `dates` has the likeliest first."""

    file: str
    sheet: str | None
    table: Table
    dates: list[str]
    day: Days
    figures: dict[str, Floats]
    texts: list[str]
    units: dict[str, str]

    @classmethod
    def of(cls, file: str, sheet: str | None, table: Table) -> "Profile":
        table = table.take(np.arange(min(len(table), _PROFILED_ROWS)))
        dates = _date_columns(table)
        if (parts := find_date_parts(table, "week", "month")) and (not dates or _is_monthly(table, dates[0])):
            table, dates = with_joined_date(table, parts), [parts]
        day = _days(table, dates[0]) if dates else np.zeros(len(table), "M8[D]")
        units, dated = unit_row(table, ~np.isnat(day)) if len(table) else {}, table.take(~np.isnat(day))
        filled = [name for name, column in dated.cells.items() if any(column.texts) and name not in dates]
        numbers = [name for name in filled if looks_numeric(dated.cells[name].texts)]
        figures = {name: _figures(dated, name) for name in numbers}
        texts = [name for name in filled if name not in numbers]
        return cls(file, sheet, dated, dates, day[~np.isnat(day)], figures, texts, units)

    def __str__(self) -> str:
        return f'{self.file}, sheet "{self.sheet}"' if self.sheet else self.file

    @cached_property
    def meanings(self) -> dict[str, Meaning]:
        """Per column of figures. Figures that count the rows overrule any header."""
        found = {name: meaning(name) for name in self.figures if name != self.geo}
        # PyMC-Marketing numbers its channels x1, x2 and its controls c1, c2.
        numbered = [name for name in found if re.fullmatch(r"x\d+", name)]
        numbered = numbered or [name for name in found if re.match(r"x\d+[_ -]", name)]
        if len(numbered) > 1:
            found |= dict.fromkeys(numbered, Meaning.SPEND)
            found |= {name: Meaning.CONTROL for name in found if re.fullmatch(r"c\d+", name)}
        return found | {name: Meaning.COUNTER for name in found if self._counts_rows(name)}

    @property
    def has_numbered_channels(self) -> bool:
        return any(re.match(r"x\d", name) for name in self.named(Meaning.SPEND))

    def named(self, *kinds: Meaning) -> list[str]:
        return [name for name, kind in self.meanings.items() if kind in kinds]

    @cached_property
    def geo(self) -> str | None:
        return first_named(v.GEO, [*self.texts, *self.figures])

    @property
    def plain_costs(self) -> list[str]:
        """The columns of cost whose headers name no channel."""
        return [name for name in self.named(Meaning.SPEND, Meaning.COST) if not subject(name)]

    @property
    def has_campaigns(self) -> bool:
        return any(mentions(v.CAMPAIGN, name) for name in self.table.header if name not in self.figures)

    @property
    def is_ad_report(self) -> bool:
        """Its conversions and revenue are those that a platform claims, and not the business's own."""
        metrics = [name for name in self.named(Meaning.EXPOSURE, Meaning.ENGAGEMENT) if not subject(name)]
        clicks = any(mentions(r"clicks?|klicks|clics?", name) for name in self.figures)
        by_channel = len(self.named(Meaning.SPEND, Meaning.COST)) > len(self.plain_costs) + 1
        return self.has_campaigns or bool(self.plain_costs and (metrics or clicks) and not by_channel)

    def unit(self, name: str) -> Unit:
        header = unit_of(name)
        return header if header.size != 1 else Unit(header.currency, unit_of(self.units.get(name, "")).size)

    def by_date(self, values: Floats) -> pd.Series:
        """In order of date, and without the rows that add up others."""
        entries = entries_of(self.table, [values], self.day, [*self.figures, *self.dates], {})
        kept = ~find_totals(entries, np.ones(len(values), bool))
        return pd.Series(values[kept]).groupby(self.day[kept]).sum()

    def sums_among(self, names: list[str]) -> list[str]:
        return list(find_sums({name: self.figures[name] for name in names}))

    def source(self, with_geo: bool) -> Draft:
        date = self.dates[0] if self.dates else None
        is_weekly = len(set(self.day.view(np.int64) % 7)) == 1
        return {
            "file": self.file,
            "sheet": self.sheet,
            "date": date,
            "week_label": "end" if is_weekly and names_last_day(date or "") else None,
            "geo": self.geo if with_geo else None,
        }

    def _counts_rows(self, name: str) -> bool:
        values = self.figures[name]
        return is_counter(values) or is_counter(values[np.unique(self.day, return_index=True)[1]])


def _date_columns(table: Table) -> list[str]:
    """A report's own date has the most values. Of its first and last day, the first is taken."""
    filled = [
        name for name, column in table.cells.items() if table.header.count(name) == 1 and any(column.texts)
    ]
    head = table.take(np.arange(min(len(table), 500)))
    dates = [
        name for name in filled if _may_be_dates(name, head.cells[name].texts) and holds_dates(head, name)
    ]
    most = max((len(table.cells[name].texts) for name in dates), default=0)

    def rank(name: str) -> tuple[float, bool, bool]:
        return (
            -min(len(table.cells[name].texts), 0.9 * most),
            names_last_day(name),
            not mentions(v.DATE, name),
        )

    return sorted(dates, key=rank)


def _may_be_dates(name: str, texts: list[str]) -> bool:
    """Any figure near 45,000 could be a spreadsheet's serial date, so numbers need a header that says so."""
    is_named = mentions(v.DATE, name) or names_last_day(name)
    return (
        (is_named and meaning(name) in (Meaning.COUNTER, Meaning.UNKNOWN))
        or not looks_numeric(texts)
        or all(re.fullmatch(r"20\d{6}|", text) for text in texts)
    )


def _is_monthly(table: Table, name: str) -> bool:
    days = _days(table, name)
    return bool(len(np.unique(days)) == len(np.unique(days.astype("M8[M]"))))


def _days(table: Table, name: str) -> Days:
    """Where day and month could be either way round, any reading serves: the draft will not load unsettled."""
    [dates] = parse_dates(table, name)
    if np.isnat(dates.values).mean() < 0.5:
        return dates.values
    made_up = np.datetime64("2000-01-03") + 7 * table.column(name).codes.astype("m8[D]")
    return np.where(dates.unreadable, made_up, dates.values)


def _figures(table: Table, name: str) -> Floats:
    """Any reading serves where a column is ambiguous or named twice: the draft will not load unsettled."""
    table = replace(table, header=(name,))
    with suppress(InputError):
        return parse_numbers(table, name).checked()
    return parse_numbers(table, name, decimal=".").values
