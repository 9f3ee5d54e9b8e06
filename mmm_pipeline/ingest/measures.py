"""A source's figures, row by row and summed by period and geo."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, groupby
from typing import Literal, Self

import numpy as np

from ..config.sources import SpendSource
from ..errors import InputError
from ..panel import Floats
from ..tables import Column
from ..tables.table import Mask, file_slices
from . import rollup
from .periods import DAY, WeekParts, weekday
from .rows import Labels, SourceRows

type Kind = Literal["outcome", "spend", "exposure", "reach", "contacts", "control", "population"]
type Key = tuple[Kind, str]
type Weekly = dict[Key, Floats]
"""(week, geo) values by kind and name, in a source's own geos."""

MAX_CELLS = 50_000_000
_COLUMNS_A_QUERY = 16  # DuckDB keeps a running sum for each column and group.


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
class PeriodSums:
    """(period, geo): the sum of the values, and how many rows have one or leave it blank."""

    total: Floats
    filled: Floats
    blank: Floats

    def __add__(self, other: "PeriodSums") -> "PeriodSums":
        return PeriodSums(self.total + other.total, self.filled + other.filled, self.blank + other.blank)

    @property
    def known(self) -> Floats:
        """The sums, with NaN where no row has a value."""
        return np.where(self.filled > 0, self.total, np.nan)

    @property
    def has_figure(self) -> Mask:
        """(period,): in any geo."""
        return np.asarray(self.filled.any(axis=1))


@dataclass(frozen=True, eq=False)
class LoadedSource:
    """A source that has been read. `key` is its place in mmm.yaml."""

    key: str
    rows: SourceRows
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
        return tuple(
            self._file_version(table.files[file], own) for file, own in file_slices(table.file_of).items()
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
        copied = copy(self)
        object.__setattr__(copied, "rows", replace(self.rows, notices=[*self.rows.notices]))
        return copied

    @cached_property
    def cells(self) -> dict[Key, PeriodSums]:
        """Each series' figures, summed by period and geo. Several columns may add up to one series."""
        rows, series = self.rows, sum(len(each.belongs_to.names) for each in self.measures)
        if (count := len(rows.periods) * len(rows.geo.names) * series) > MAX_CELLS:
            raise InputError(
                f"{rows.name}: the dates from {rows.periods.starts[0]} to {rows.periods.ends[-1]}, "
                f"times geos, times columns or channels come to {count:,}, past the limit of {MAX_CELLS:,}. "
                "Set start and end on the source, or sum it by week first."
            )
        cells: dict[Key, PeriodSums] = {}
        for labels, measures in _sharing_labels(self.measures):
            summed = rollup.sum_by_period(rows, labels, [measure.values for measure in measures])
            for measure, arrays in zip(measures, summed, strict=True):
                for name, sums in zip(measure.belongs_to.names, map(PeriodSums, *arrays), strict=True):
                    key = measure.kind, name
                    cells[key] = cells[key] + sums if key in cells else sums
        return cells

    def weekly_totals(self, parts: WeekParts) -> Weekly:
        """Return each series' sums by week and geo. A period's figure is spread evenly over its days."""
        totals = rollup.sum_by_week([sums.total for sums in self.cells.values()], parts, parts.of_period)
        return dict(zip(self.cells, map(np.nan_to_num, totals), strict=True))

    def of_kind(self, kind: Kind) -> dict[str, PeriodSums]:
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
        """Return the first and last day that these periods cover, with any closed days beside them."""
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


def _sharing_labels(measures: Iterable[Measure]) -> Iterator[tuple[Labels, Sequence[Measure]]]:
    """Yield the measures that one query can sum: a few neighbours in a wide file, or one of a long file."""
    for is_wide, alike in groupby(measures, lambda measure: measure.belongs_to.is_constant):
        yield from ((some[0].belongs_to, some) for some in batched(alike, _COLUMNS_A_QUERY if is_wide else 1))


def digest(parts: Iterable[bytes | np.ndarray]) -> str:
    """Return a short hash of these bytes and arrays."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else np.ascontiguousarray(part).view(np.uint8).data)
    return hashed.hexdigest()[:20]
