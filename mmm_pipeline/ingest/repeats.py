"""Rows that share a date: parts to sum, a newer drop of the same rows, or a mistake."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..config.sources import SalesSource, SpendSource
from ..errors import InputError
from ..panel import Floats
from ..tables import fold, name_key
from ..tables.units import CURRENCY_SIGN
from ..tables.vocabulary import ACTUAL, GROSS, NET, PLANNED, only
from .columns import value_columns
from .drops import stable_labels, supersede
from .label_columns import is_currency, is_label
from .rows import Fate, Labels, SourceRows
from .wording import counted, listing, quoted

type Keys = NDArray[np.uint64]

_FEW_LABELS = 10
_CLOCK = re.compile(r"\d\d?:[\d:.]*\d( ?pm)?", re.IGNORECASE)


class RepeatedRowsError(InputError):
    """Rows that the loaded columns do not tell apart."""


def settle_repeats(rows: SourceRows, values: Sequence[Floats], channel: Labels | None = None) -> None:
    """Sets aside the rows that must not be summed. `values` are the amounts that would be."""
    _refuse_mixed_currencies(rows)
    labels = _label_columns(rows)
    if rows.source.repeats == "refuse":
        _refuse_versions(rows, labels)
    if len(rows.table.files) > 1 and rows.source.overlap != "sum":
        supersede(rows, cell_keys(rows, channel), _identity(rows, stable_labels(rows, labels)), values)
    if rows.source.repeats == "once":
        count_once(rows, cell_keys(rows, channel), values)
    elif rows.source.repeats == "refuse":
        identity = _identity(rows, labels)
        identity += rows.table.file_of.view(np.uint16)
        _refuse_duplicates(rows, identity)
        if channel is None and isinstance(rows.source, SalesSource):
            _note_sums(rows)


def is_copied(rows: SourceRows, values: Floats) -> bool:
    """Whether periods have several rows, and each shows the same figure on all of them."""
    filled = rows.used & (np.nan_to_num(values) != 0)
    by_period = pd.Series(values[filled]).groupby(rows.period[filled])
    return bool(by_period.size().mean() > 1.5 and (by_period.nunique() == 1).all())


def cell_keys(rows: SourceRows, channel: Labels | None = None) -> NDArray[np.int64]:
    """Return a number that is equal for the rows of one period, geo and channel."""
    cell = np.asarray(rows.period.astype(np.int64) * len(rows.geo.names) + rows.geo.codes, np.int64)
    return cell if channel is None else cell * (len(channel.names) + 1) + channel.codes + 1


def count_once(rows: SourceRows, cell: NDArray[np.int64], values: Sequence[Floats]) -> None:
    """Keeps one row of each cell, for files that repeat a figure on every row of its date."""
    used = np.flatnonzero(rows.used)
    used = used[np.argsort(np.isnan(values).sum(axis=0)[used], kind="stable")]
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


def _label_columns(rows: SourceRows) -> list[str]:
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
    salt = name_key(name)
    salted = np.array([f"{salt}\n{text}" for text in texts], object)
    return np.asarray(pd.util.hash_array(salted, categorize=False))


def _identity(rows: SourceRows, labels: Sequence[str]) -> Keys:
    """Return a hash that is equal for rows that agree in their date, time of day and these labels."""
    table = rows.table
    dates = table.column(rows.source.date)
    day_of_text = np.zeros(len(dates.distinct), np.int64)
    day_of_text[dates.codes] = rows.day.view(np.int64)
    clocks = [
        match[0] if (match := _CLOCK.search(text)) and match[0].strip("0:") else "" for text in dates.texts
    ]
    identity = (pd.util.hash_array(day_of_text) + _hashes("", clocks))[dates.codes]
    for name in labels:
        column = table.cells[name]
        if len(column.distinct) > 1:
            identity += _hashes(name, list(map(fold, column.texts)))[column.codes]
    return np.asarray(identity)


def _refuse_duplicates(rows: SourceRows, identity: Keys) -> None:
    used = rows.used
    ordered = identity[used]
    ordered.sort()
    duplicates = ordered[1:][ordered[1:] == ordered[:-1]]
    if not duplicates.size:
        return
    first_rows = np.flatnonzero(used & np.isin(identity, duplicates))[:1000]
    problems = []
    for key in pd.unique(identity[first_rows])[:3]:
        one, other = np.flatnonzero(used & (identity == key))[:2]
        problems.append(
            f"{rows.table.place(one)} and row {rows.table.rows[other]} are for the same "
            f"date{' and geo' if rows.source.geo else ''}, {rows.day[one]}, "
            "with nothing to tell them apart."
        )
    raise RepeatedRowsError(
        *problems,
        f"{rows.name}: {counted(duplicates.size, 'row')} repeated in all. Remove the wrong ones. "
        "If they are parts of a whole, name the column that tells them apart with split_by, "
        "or set repeats: sum.",
    )


def _note_sums(rows: SourceRows) -> None:
    if np.bincount(cell_keys(rows)[rows.used], minlength=1).max() > 1:
        geo = rows.table.find(rows.source.geo) if rows.source.geo else None
        parts = [
            f'"{name}" ({listing(sorted(set(texts)), 3)})'
            for name in _label_columns(rows)
            if name != geo and len(set(texts := rows.table.cells[name].texts)) > 1
        ]
        rows.notices.append(
            f"{rows.name}: the rows of a date are summed over {listing(parts, 3) or 'its times'}."
        )


def _refuse_mixed_currencies(rows: SourceRows) -> None:
    for name in filter(is_currency, rows.table.cells):
        if len(found := currencies_in(rows, name)) > 1:
            raise InputError(
                f'{rows.name}, column "{name}": the rows are in {quoted(found)}. Give each currency a source '
                f"of its own, with where: {{{name}: {found[0]}}} and its exchange rate as scale. "
                "If the amounts are already converted, rename the column."
            )


def currencies_in(rows: SourceRows, name: str) -> list[str]:
    texts = rows.table.cells[name].take(rows.used).texts
    return sorted(
        {text.upper() for text in texts if re.fullmatch(rf"[A-Z]{{3}}|{CURRENCY_SIGN}", text.upper())}
    )


def _refuse_versions(rows: SourceRows, labels: Sequence[str]) -> None:
    """Refuse a forecast beside what happened, or gross beside net, which is the same money twice."""
    for name in labels:
        if len(rows.table.cells[name].distinct) > _FEW_LABELS:
            continue
        if rivals := rival_versions(rows.table.cells[name].take(rows.used).texts):
            wanted, other = rivals
            raise InputError(
                f'{rows.name}, column "{name}": rows of "{other}" would be added to those of '
                f'"{wanted}". Keep one kind, as with where: {{{name}: {wanted}}}.'
            )


def rival_versions(texts: Sequence[str]) -> tuple[str, str] | None:
    """Return two of a column's few labels that name versions of the same money, the one to keep first."""
    for versions in ((ACTUAL, PLANNED), (NET, GROSS)) if len(texts) <= _FEW_LABELS else ():
        wanted, other = ([text for text in texts if only(words, text)] for words in versions)
        if wanted and other:
            return wanted[0], other[0]
    return None
