"""Files of one source that cover the same dates."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError
from ..panel import Floats
from ..tables.names import words
from ..tables.table import file_slices
from .rows import Fate, SourceRows
from .wording import counted, listing

_ABOUT_THE_EXPORT = re.compile(r"\b(report|reporting|date|as of|file|filename|batch|pulled|downloaded)\b")


def stable_labels(rows: SourceRows, labels: Sequence[str]) -> list[str]:
    """Return the labels that every file has, by which a row is recognised in another file."""
    table = rows.table
    firsts = [own.start for own in file_slices(table.file_of).values()]
    return [
        name
        for name in labels
        if not _ABOUT_THE_EXPORT.search(words(name))
        and not np.logical_and.reduceat(table.cells[name].matches("^$"), firsts).any()
    ]


def _file_ranks(rows: SourceRows) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """Return each file's rank from oldest to newest, and its first and last period."""
    used = rows.used
    spans = pd.Series(rows.period[used]).groupby(rows.table.file_of[used]).agg(["min", "max"])
    spans = spans.reindex(range(len(rows.table.files)), fill_value=-1)
    by = spans.index if rows.source.overlap == "by_name" else spans["max"]
    return np.argsort(np.argsort(by.to_numpy(), kind="stable")), spans


def supersede(
    rows: SourceRows, cell: NDArray[np.int64], identity: NDArray[np.uint64], values: Sequence[Floats]
) -> None:
    """Set aside the rows that a newer file has too."""
    rank, spans = _file_ranks(rows)
    files_at = np.zeros(len(rows.periods), int)
    for first, last in spans.to_numpy():
        files_at[max(first, 0) : last + 1] += 1
    index = np.flatnonzero(rows.used & (files_at > 1)[rows.period])
    shared = pd.DataFrame({"rank": rank[rows.table.file_of[index]], "cell": cell[index]}, index=index)
    by_identity = shared["rank"].groupby(identity[index], sort=False)
    shared["newest"], oldest = by_identity.transform("max"), by_identity.transform("min")
    replaced = shared[shared["rank"] < shared["newest"]]
    if replaced.empty:
        if (shared.groupby("cell")["rank"].nunique() > 1).any():
            _refuse_relabelled_copy(rows, shared.assign(amount=np.nansum(values, axis=0)[index]))
            rows.notices.append(f"{rows.name}: the files share dates but no rows, so they are summed.")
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
        f"{rows.name}: the files overlap, so newer ones replace {counted(len(dropped), 'row')} of "
        f"{listing(older)}."
    )


def _refuse_relabelled_copy(rows: SourceRows, shared: pd.DataFrame) -> None:
    """Refuse the same money under other labels, as when one export is by campaign and the next by device."""
    sums = shared.groupby(["cell", "rank"])["amount"].sum().round(1)
    by_cell = sums[sums != 0].groupby("cell").agg(["size", "nunique"]).query("size > 1")
    if len(by_cell) and (by_cell["nunique"] < by_cell["size"]).mean() > 0.5 and sums.nunique() > 2:
        raise InputError(
            f"{rows.name}: files that share dates give the same sums under different labels, which would "
            "count twice. Remove the older one, or set overlap: sum if they are parts of a whole."
        )


def _refuse_unclear_order(
    rows: SourceRows,
    files: tuple[int, int],
    spans: pd.DataFrame,
    identity: NDArray[np.uint64],
    values: Sequence[Floats],
) -> None:
    """Refuse two files that disagree, where the one that ends earlier may be a correction of the other."""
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
            f"{rows.table.files[old]} and {rows.table.files[new]} give different figures for the same rows, "
            "and their dates do not show which is newer. Set overlap: by_name to let the last name win, or "
            "overlap: sum if the files are parts of a whole."
        )
