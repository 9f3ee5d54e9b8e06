"""A source's figures, row by row and summed by period and geo."""

import hashlib
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa

from ..config.sources import SpendSource
from ..errors import InputError
from ..panel import Floats
from ..tables import Column
from ..tables.table import Mask, file_slices
from . import rollup
from .periods import DAY, Periods, WeekParts, weekday
from .rows import Labels, SourceRows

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
class PeriodSums:
    """(period, geo): the sum of the values, and how many rows have one or leave it blank."""

    total: Floats
    filled: Floats
    blank: Floats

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
    def series(self) -> tuple[Key, ...]:
        """The kind and name of each series. Several columns may add up to one."""
        return tuple(
            dict.fromkeys((each.kind, name) for each in self.measures for name in each.belongs_to.names)
        )

    def typed_rows(self) -> pa.Table:
        """Return every figure with the numbers of its series, period and geo, and whether it counts."""
        rows, number = self.rows, {key: index for index, key in enumerate(self.series)}
        shared = pa.table({"period": rows.period, "geo": rows.geo.codes, "is_used": rows.used})
        parts = []
        for measure in self.measures:
            labels = measure.belongs_to
            series = np.array([*(number[measure.kind, name] for name in labels.names), -1], np.int32)
            values = pa.array(measure.values, from_pandas=True)
            parts.append(
                shared.append_column("series", [series[labels.codes]]).append_column("value", values)
            )
        return pa.concat_tables(parts)

    @cached_property
    def cell_table(self) -> pa.Table:
        """The figures summed by series, period and geo."""
        rows = self.rows
        count = (
            len(rows.periods)
            * len(rows.geo.names)
            * sum(len(each.belongs_to.names) for each in self.measures)
        )
        if count > MAX_CELLS:
            raise InputError(
                f"{rows.name}: the dates from {rows.periods.starts[0]} to {rows.periods.ends[-1]}, "
                f"times geos, times columns or channels come to {count:,}, past the limit of {MAX_CELLS:,}. "
                "Set start and end on the source, or sum it by week first."
            )
        return rollup.sum_by_period(self.typed_rows())

    @cached_property
    def cells(self) -> dict[Key, PeriodSums]:
        """The same sums as arrays, in which the checks look for gaps."""
        if not self.series:
            return {}
        table, shape = self.cell_table, self.shape(self.rows.periods)
        arrays = (
            rollup.as_array(table, ("series", "period", "geo"), column, np.zeros(shape, dtype))
            for column, dtype in (("total", np.float64), ("filled", np.float32), ("blank", np.float32))
        )
        return dict(zip(self.series, map(PeriodSums, *arrays), strict=True))

    def shape(self, periods: Periods) -> tuple[int, int, int]:
        """Return the shape of an array by series, by these periods and by geo."""
        return len(self.series), len(periods), len(self.rows.geo.names)

    def weekly_totals(self, parts: WeekParts) -> Weekly:
        """Return each series' sums by week and geo, with NaN where it has no figure."""
        totals = rollup.weekly_totals(self.cell_table, parts, self.shape(parts.weeks))
        return dict(zip(self.series, totals, strict=True))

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


def digest(parts: Iterable[bytes | np.ndarray]) -> str:
    """Return a short hash of these bytes and arrays."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else np.ascontiguousarray(part).view(np.uint8).data)
    return hashed.hexdigest()[:20]
