"""A source's figures, row by row and summed by period and geo."""

import hashlib
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from ..config.sources import SpendSource
from ..errors import InputError
from ..panel import Floats
from ..tables import Column
from ..tables.table import Mask
from .periods import DAY, weekday
from .rows import Labels, Rows

type Kind = Literal["outcome", "spend", "exposure", "reach", "contacts", "control", "population"]
type Key = tuple[Kind, str]
type Weekly = dict[Key, Floats]
"""(week, geo) values by kind and name, in a source's own geos."""

MAX_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Measure:
    """One column's values, and the channel or control that each row's value belongs to."""

    kind: Kind
    column: str
    values: Floats
    belongs_to: Labels

    @classmethod
    def named(cls, kind: Kind, column: str, values: Floats, name: str) -> "Measure":
        return cls(kind, column, values, Labels.constant(name, len(values)))

    @property
    def stored_name(self) -> str:
        """Its name in the raw rows. A control goes by its own, since one text column makes several."""
        return self.belongs_to.names[0] if self.kind == "control" else self.column


@dataclass(frozen=True, eq=False)
class FileVersion:
    """One file's part of a source: where its rows are, their geo and label as written, and their hash."""

    file: str
    rows: slice
    labels: dict[str, Column]
    digest: str


@dataclass(frozen=True, eq=False)
class Cells:
    """(period, geo): the sum of the values, and how many rows have one or leave it blank."""

    total: Floats
    filled: Floats
    blank: Floats

    def __add__(self, other: "Cells") -> "Cells":
        return Cells(self.total + other.total, self.filled + other.filled, self.blank + other.blank)

    @property
    def has_figure(self) -> Mask:
        """(period,): in any geo."""
        return np.asarray(self.filled.any(axis=1))

    @property
    def mean(self) -> Floats:
        return self.total / np.where(self.filled > 0, self.filled, np.nan)


@dataclass(frozen=True, eq=False)
class LoadedSource:
    """A source that has been read. `key` is its place in mmm.yaml."""

    key: str
    rows: Rows
    measures: tuple[Measure, ...]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the source's settings, its figures and which of them count, whenever they were read."""
        rows = self.rows
        described = (rows.source.model_dump_json(), rows.notices, rows.units, rows.table.header)
        files = [version.digest for version in self.file_versions]
        return digest([repr((described, files)).encode(), rows.periods.edges, rows.fate])

    @cached_property
    def file_versions(self) -> tuple[FileVersion, ...]:
        """Each file that has rows, under a hash of what was read from it."""
        table = self.rows.table
        edges = np.searchsorted(table.file_of, np.arange(len(table.files) + 1, dtype=table.file_of.dtype))
        return tuple(
            self._file_version(file, slice(start, stop))
            for file, start, stop in zip(table.files, edges, edges[1:], strict=False)
            if start < stop
        )

    def _file_version(self, file: str, own: slice) -> FileVersion:
        table, source = self.rows.table, self.rows.source
        named = {
            "geo": source.geo,
            "label": source.channel_column if isinstance(source, SpendSource) else None,
        }
        labels = {
            key: table.column(name).take(own).sorted() if name else Column.blank(own.stop - own.start)
            for key, name in named.items()
        }
        names = [measure.stored_name for measure in self.measures]
        parts: list[bytes | np.ndarray] = [
            repr((self.key, file, names, [column.texts for column in labels.values()])).encode(),
            table.rows[own],
            self.rows.day[own],
            *(column.codes for column in labels.values()),
            *(measure.values[own] for measure in self.measures),
        ]
        return FileVersion(file, own, labels, digest(parts))

    def with_own_notices(self) -> Self:
        """Return a copy to which notices can be added without changing this one."""
        twin = copy(self)
        object.__setattr__(twin, "rows", replace(self.rows, notices=[*self.rows.notices]))
        return twin

    @cached_property
    def cells(self) -> dict[Key, Cells]:
        rows = self.rows
        shape = (len(rows.periods), len(rows.geo.names))
        count = shape[0] * shape[1] * sum(len(measure.belongs_to.names) for measure in self.measures)
        if count > MAX_CELLS:
            raise InputError(
                f"{rows.name}: the dates from {rows.periods.starts[0]} to {rows.periods.ends[-1]}, "
                f"times geos, times columns or channels come to {count:,}, past the limit of {MAX_CELLS:,}. "
                "Set start and end on the source, or sum it by week first."
            )
        cells: dict[Key, Cells] = {}
        for measure in self.measures:
            for name, summed in zip(measure.belongs_to.names, _sum(rows, measure, shape), strict=True):
                key = (measure.kind, name)
                cells[key] = cells[key] + summed if key in cells else summed
        return cells

    def of_kind(self, kind: Kind) -> dict[str, Cells]:
        return {name: cells for (own, name), cells in self.cells.items() if own == kind}

    @cached_property
    def closed(self) -> Mask:
        """(period,): weekdays that a long run of daily data never has, such as a shop's Sundays."""
        periods = self.rows.periods
        if periods.unit != "day" or len(periods) < 56:
            return np.zeros(len(periods), bool)
        present = np.bincount(self.rows.period[self.rows.used], minlength=len(periods)) > 0
        return ~np.isin(weekday(periods.starts), weekday(periods.starts[present]))

    def span(self, has_data: Mask) -> tuple[np.datetime64, np.datetime64]:
        """The first and last day that these periods cover, with any closed days beside them."""
        if not has_data.any():
            raise InputError(
                f"{self.rows.name}: there are no figures up to today or the date asked for. "
                f"Check the file and the columns that {self.key} names."
            )
        periods = self.rows.periods
        first, last = periods.starts[has_data][0], periods.ends[has_data][-1]
        closed = set(weekday(periods.starts[self.closed]).tolist())
        while int(weekday(first - DAY)) in closed:
            first -= DAY
        while int(weekday(last + DAY)) in closed:
            last += DAY
        return first, last


def digest(parts: Iterable[bytes | np.ndarray]) -> str:
    """Return a short hash of these bytes and arrays."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else np.ascontiguousarray(part).view(np.uint8).data)
    return hashed.hexdigest()[:20]


def _sum(rows: Rows, measure: Measure, shape: tuple[int, int]) -> list[Cells]:
    names, size = len(measure.belongs_to.names), shape[0] * shape[1]
    cell = measure.belongs_to.codes.astype(np.intp) * size
    cell += rows.period * shape[1] + rows.geo.codes
    cell[~rows.used | (measure.belongs_to.codes < 0)] = names * size
    blank = np.isnan(measure.values)

    def add(at: np.ndarray, weights: Floats | None = None) -> Floats:
        return np.asarray(np.bincount(at, weights, names * size + 1)[:-1].reshape(names, *shape), float)

    blanks = add(cell[blank]).astype(np.float32)
    cell[blank] = names * size
    return list(map(Cells, add(cell, measure.values), add(cell).astype(np.float32), blanks))
