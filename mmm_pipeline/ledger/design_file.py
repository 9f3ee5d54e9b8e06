"""A geo test of several channels, and the file that it is saved in."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ..config.experiments import DesignedTest, date_problems
from ..errors import InputError, suggest
from ..panel import Floats
from ..tables import Parsed, Table, fold, parse_dates, parse_numbers, read_table

_DATES = ("start", "end", "read_until")
_LARGEST_MULTIPLE = 10
_MOST_ROWS = 200_000
_SHOWN = 10


@dataclass(frozen=True, eq=False)
class GeoDesign:
    """From `start` to `end`, each geo spends its (geo, channel) `multiples` of what it usually would."""

    geos: tuple[str, ...]
    channels: tuple[str, ...]
    start: date
    end: date
    read_until: date
    multiples: Floats

    def to_frame(self) -> pd.DataFrame:
        """Return the rows of its file, channel after channel."""
        return pd.DataFrame(
            {
                "geo": list(self.geos) * len(self.channels),
                "channel": [channel for channel in self.channels for _ in self.geos],
                **{name: getattr(self, name) for name in _DATES},
                "multiple": self.multiples.T.ravel(),
            }
        )


def read_design(folder: Path, test: DesignedTest) -> GeoDesign:
    """Read a design as `mmm design` prints it. A channel whose multiples are all 1 is no part of the test."""
    needed = ("geo", "channel", *_DATES, "multiple")
    table = read_table(folder / test.design_file, needed, name=test.design_file, sheet=test.sheet)
    table.require(*needed)
    table = table.take(_says_something(table))
    if not 0 < len(table) <= _MOST_ROWS:
        raise InputError(
            f"{table.name}: a design has 1 to {_MOST_ROWS:,} rows, and this file has {len(table):,}. "
            "Save what `mmm design` prints."
        )
    dates = parse_dates(table, *_DATES, series=False, date_format=test.date_format)
    stated = parse_numbers(table, "multiple", decimal=test.decimal)
    _refuse(_cell_problems(table, [*dates, stated]))
    (geos, geo), (channels, channel) = _names(table, "geo"), _names(table, "channel")
    start, end, read_until = (column.values[0].item() for column in dates)
    _refuse(iter([*_range_problems(stated), *_date_problems(dates), *_pair_problems(table, geo, channel)]))
    multiples = np.ones((len(geos), len(channels)))
    multiples[geo, channel] = stated.values
    tested = (multiples != 1).any(axis=0)
    names = tuple(name for name, kept in zip(channels, tested, strict=True) if kept)
    design = GeoDesign(geos, names, start, end, read_until, multiples[:, tested])
    _refuse(f"{table.name}: {problem}" for problem in _design_problems(design, test))
    return design


def _says_something(table: Table) -> np.ndarray:
    """A footnote or a totals line has neither a channel nor a date."""
    return np.array([any(cells) for cells in zip(*map(table.text, ("channel", *_DATES)), strict=True)], bool)


def _refuse(problems: Iterator[str]) -> None:
    if shown := list(islice(problems, _SHOWN)):
        raise InputError(*shown)


def _names(table: Table, column: str) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the distinct names in an order that sorting the file does not change, and each row's index."""
    texts = table.text(column)
    keys = {text: fold(text) for text in set(texts)}
    spelled = {key: text for text, key in sorted(keys.items(), reverse=True)}
    index = {key: position for position, key in enumerate(sorted(spelled))}
    return tuple(spelled[key] for key in index), np.array([index[keys[text]] for text in texts])


def _cell_problems(table: Table, columns: list[Parsed]) -> Iterator[str]:
    for column in columns:
        yield from column.problems()
    blanks = {name: np.array(table.text(name)) == "" for name in ("geo", "channel")}
    blanks |= {column.name: np.isnan(column.values) & ~column.unreadable for column in columns}
    for name, blank in blanks.items():
        yield from (
            f"{table.place(int(i), name)}: the cell is empty. Fill it in." for i in np.flatnonzero(blank)
        )


def _range_problems(multiples: Parsed) -> Iterator[str]:
    for row in np.flatnonzero((multiples.values < 0) | (multiples.values > _LARGEST_MULTIPLE))[:_SHOWN]:
        yield (
            f"{multiples.table.place(row, 'multiple')}: {multiples.values[row]:g} is not a multiple of usual "
            f"spend from 0 to {_LARGEST_MULTIPLE}. Write 1.4 for 40% more, and 0.6 for 40% less."
        )


def _date_problems(dates: tuple[Parsed, ...]) -> Iterator[str]:
    table = dates[0].table
    for column in dates:
        for row in np.flatnonzero(column.values != column.values[0])[:1]:
            yield (
                f"{table.place(row, column.name)}: {column.values[row]} is not the {column.values[0]} of the "
                "first row. All rows of a design have the same dates. Correct them, or make two designs."
            )
    for problem in date_problems(*(column.values[0].item() for column in dates)):
        yield f"{table.place(0)}: {problem}. Correct the dates."


def _pair_problems(table: Table, geo: np.ndarray, channel: np.ndarray) -> Iterator[str]:
    geos, channels = table.text("geo"), table.text("channel")
    pairs = pd.MultiIndex.from_arrays([geo, channel])
    for row in np.flatnonzero(pairs.duplicated())[:_SHOWN]:
        yield f'{table.place(row)}: "{geos[row]}" has an earlier row for "{channels[row]}". Keep one.'
    count = channel.max() + 1
    for own in np.flatnonzero(np.bincount(geo) < count)[:_SHOWN]:
        absent = np.setdiff1d(np.arange(count), channel[geo == own])[0]
        yield (
            f'{table.name}: "{geos[np.argmax(geo == own)]}" has no row for '
            f'"{channels[np.argmax(channel == absent)]}". Add one, with a multiple of 1 if it spends as usual.'
        )


def _design_problems(design: GeoDesign, test: DesignedTest) -> Iterator[str]:
    if not design.channels:
        yield "every multiple is 1, so nothing is tested. Save what `mmm design` prints."
    for name, multiples in zip(design.channels, design.multiples.T, strict=True):
        if not np.ptp(multiples):
            yield (
                f'every geo has a multiple of {multiples[0]:g} for "{name}", so there is nothing to compare. '
                "List the geos of the other arm too."
            )
    for name in test.retired:
        if fold(name) not in map(fold, design.channels):
            yield f'"{name}" is listed as retired, but is not tested. {suggest(name, design.channels)}'
