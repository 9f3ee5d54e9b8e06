"""Rows that share a date: parts to sum, a newer drop of the same rows, or a mistake."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..config.sources import SpendSource
from ..errors import InputError
from ..panel import Floats
from ..tables import Column, fold, name_key
from ..tables.table import Mask
from .files import value_columns
from .label_columns import is_currency, is_label
from .rows import Fate, Labels, Rows
from .wording import counted, listing, quoted

type Keys = NDArray[np.uint64]

_CLOCK = re.compile(r"\d\d?:[\d:.]*\d( ?pm)?", re.IGNORECASE)


class RepeatedRowsError(InputError):
    """Rows that the loaded columns do not tell apart."""


def settle_repeats(rows: Rows, values: Sequence[Floats], channel: Labels | None = None) -> None:
    """Sets aside the rows that must not be summed. `values` are the amounts that would be."""
    _refuse_mixed_currencies(rows)
    identity = _identity(rows)
    if len(rows.table.files) > 1 and rows.source.overlap != "sum":
        _supersede(rows, cell_keys(rows, channel), identity, values)
    if rows.source.repeats == "once":
        count_once(rows, cell_keys(rows, channel), values)
    elif rows.source.repeats == "refuse":
        identity += rows.table.file_of.view(np.uint16)
        _refuse_twins(rows, identity)


def cell_keys(rows: Rows, channel: Labels | None = None) -> NDArray[np.int64]:
    """Equal for the rows of one period, geo and channel."""
    cell = rows.period.astype(np.int64) * len(rows.geo.names) + rows.geo.codes
    return cell if channel is None else cell * (len(channel.names) + 1) + channel.codes + 1


def count_once(rows: Rows, cell: NDArray[np.int64], values: Sequence[Floats]) -> None:
    """Keeps one row of each cell, for files that repeat a figure on every row of its date."""
    used = np.flatnonzero(rows.used)
    used = used[np.argsort(sum(np.isnan(each[used]) for each in values) + 0 * used, kind="stable")]
    _, first, group = np.unique(cell[used], return_index=True, return_inverse=True)
    kept = used[first][group]
    for each in values:
        if (differs := (each[used] != each[kept]) & ~np.isnan(each[used])).any():
            row = int(differs.argmax())
            raise InputError(
                f"{rows.table.place(kept[row])} and {rows.table.place(used[row])} have different figures for "
                f"{rows.day[used[row]]}, so repeats: once cannot choose. Remove one, or set repeats: sum."
            )
    rows.fate[used[used != kept]] = Fate.REPEATED


def _label_columns(rows: Rows) -> list[str]:
    source, table = rows.source, rows.table
    values = set(value_columns(table, source))
    channel_column = source.channel_column if isinstance(source, SpendSource) else None
    stated = {table.find(name) for name in (source.geo, channel_column, *source.split_by) if name}
    return [
        name
        for name, column in table.cells.items()
        if name in stated
        or (
            name not in values | {table.find(source.date)}
            and is_label(name, column.distinct[:200].to_pylist())
        )
    ]


def _hashes(name: str, texts: Sequence[str]) -> Keys:
    """Zero for a blank, so that a column that one drop lacks does not tell its rows apart."""
    salted = np.array([f"{name_key(name)}\n{text}" for text in texts], object)
    return np.asarray(pd.util.hash_array(salted, categorize=False) * np.array(list(map(bool, texts))))


def _identity(rows: Rows) -> Keys:
    """Equal for rows that agree in their date, time of day and every label."""
    table = rows.table
    dates = table.column(rows.source.date)
    day_of_text = np.zeros(len(dates.distinct), np.int64)
    day_of_text[dates.codes] = rows.day.view(np.int64)
    clocks = [
        match[0] if (match := _CLOCK.search(text)) and match[0].strip("0:") else "" for text in dates.texts
    ]
    identity = (pd.util.hash_array(day_of_text) + _hashes("", clocks))[dates.codes]
    for name in _label_columns(rows):
        column = table.cells[name]
        if len(column.distinct) > 1:
            identity += _hashes(name, list(map(fold, column.texts)))[column.codes]
    return np.asarray(identity)


def _refuse_twins(rows: Rows, identity: Keys) -> None:
    used = rows.used
    ordered = identity[used]
    ordered.sort()
    twins = ordered[1:][ordered[1:] == ordered[:-1]]
    if not twins.size:
        return
    first_rows = np.flatnonzero(used & np.isin(identity, twins))[:1000]
    problems = []
    for key in pd.unique(identity[first_rows])[:3]:
        one, other = np.flatnonzero(used & (identity == key))[:2]
        problems.append(
            f"{rows.table.place(one)} and row {rows.table.rows[other]}: both are for {rows.day[one]}, "
            "with nothing to tell them apart."
        )
    raise RepeatedRowsError(
        *problems,
        f"{rows.name}: {counted(twins.size, 'row')} repeated in all. Remove the wrong ones. If they are parts of "
        "a whole, name the column that tells them apart with split_by, or set repeats: sum.",
    )


def _refuse_mixed_currencies(rows: Rows) -> None:
    for name, column in rows.table.cells.items():
        if is_currency(name) and len(found := _values_in(column, rows.used)) > 1:
            raise InputError(
                f'{rows.name}, column "{name}": the rows are in {quoted(found)}. Give each currency a source of '
                f"its own, with where: {{{name}: {found[0]}}} and its exchange rate as scale. If the amounts are "
                "already converted, rename the column."
            )


def _values_in(column: Column, among: Mask) -> list[str]:
    return sorted({text.upper() for text in column.take(among).texts if text.isalpha()})


def _file_ranks(rows: Rows) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """Each file's place from oldest to newest, and its first and last date."""
    used = rows.used
    spans = pd.Series(rows.period[used]).groupby(rows.table.file_of[used]).agg(["min", "max"])
    spans = spans.reindex(range(len(rows.table.files)), fill_value=-1)
    by = spans.index if rows.source.overlap == "by_name" else spans["max"]
    return np.argsort(np.argsort(by.to_numpy(), kind="stable")), spans


def _supersede(rows: Rows, cell: NDArray[np.int64], identity: Keys, values: Sequence[Floats]) -> None:
    """Where drops overlap, the newest one that has a row counts."""
    rank, spans = _file_ranks(rows)
    files_at = np.zeros(len(rows.periods) + 2, int)
    np.add.at(files_at, spans["min"], 1)
    np.add.at(files_at, spans["max"] + 1, -1)
    index = np.flatnonzero(rows.used & (np.cumsum(files_at) > 1)[rows.period])
    shared = pd.DataFrame({"rank": rank[rows.table.file_of[index]], "cell": cell[index]}, index=index)
    by_identity = shared["rank"].groupby(identity[index], sort=False)
    shared["newest"], oldest = by_identity.transform("max"), by_identity.transform("min")
    replaced = shared[shared["rank"] < shared["newest"]]
    if replaced.empty:
        return
    links = replaced[["rank", "newest"]].drop_duplicates()
    if rows.source.overlap == "latest":
        for old, new in np.argsort(rank)[links.to_numpy()]:
            _refuse_unclear_order(rows, (old, new), spans, identity, values)

    # A campaign that was renamed between two drops is the same money under another label.
    fresh = shared.loc[shared["rank"] == oldest, ["newest", "cell"]].drop_duplicates()
    left = shared.loc[shared["rank"] == shared["newest"], ["rank", "cell"]].reset_index()
    renamed = left.merge(links, on="rank").merge(fresh, on=["newest", "cell"])["index"]
    dropped = np.union1d(replaced.index, renamed)
    rows.fate[dropped] = Fate.SUPERSEDED
    older = (rows.table.files[file] for file in np.unique(rows.table.file_of[dropped]))
    rows.notices.append(
        f"{rows.name}: the files overlap, so newer ones replace {counted(len(dropped), 'row')} of {listing(older)}."
    )


def _refuse_unclear_order(
    rows: Rows, files: tuple[int, int], spans: pd.DataFrame, identity: Keys, values: Sequence[Floats]
) -> None:
    """The file that runs later is the newer, unless the other looks like a correction or a sibling of it."""
    old, new = files
    same_dates = spans.loc[old].equals(spans.loc[new])
    if not same_dates and not (old > new and spans.at[old, "min"] > spans.at[new, "min"]):
        return
    figures = []
    for file in files:
        own = rows.used & (rows.table.file_of == file)
        figures.append(pd.DataFrame([each[own] for each in values]).T.groupby(identity[own]).sum())
    before, after = figures[0].align(figures[1], join="inner")
    differing = (~np.isclose(before, after)).any(axis=1).mean()
    if differing > (0.5 if same_dates else 0):
        raise InputError(
            f"{rows.table.files[old]} and {rows.table.files[new]} give different figures for the same rows, and "
            "their dates do not show which is newer. Set overlap: by_name to let the last name win, or "
            "overlap: sum if the files are parts of a whole."
        )
