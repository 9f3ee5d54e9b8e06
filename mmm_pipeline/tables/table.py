"""A table of text cells that remembers where each row came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError, suggest
from .names import closest_spellings, tidy

type Mask = NDArray[np.bool_]

SHOWN_PROBLEMS = 10


@dataclass(frozen=True, eq=False)
class Column:
    """Cells as codes into their distinct values, so that each value is parsed once.

    `stored` holds, per distinct value, the number that a typed file stored, and NaN for text.
    """

    distinct: pa.Array
    codes: NDArray[np.int32]
    stored: NDArray[np.float64]

    @classmethod
    def of_text(cls, cells: pa.Array | pa.ChunkedArray) -> "Column":
        if not pa.types.is_dictionary(cells.type):
            cells = pc.dictionary_encode(pc.fill_null(cells, ""))
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.combine_chunks()
        distinct = cells.dictionary.cast(pa.string())
        untidy = pc.match_substring_regex(distinct, r"^[ ']| $|[^ -~]")
        tidied = pa.array([tidy(text) for text in distinct.filter(untidy).to_pylist()], pa.string())
        distinct = pc.replace_with_mask(distinct, untidy, tidied)
        return cls(distinct, cells.indices.to_numpy(), np.full(len(distinct), np.nan))

    @classmethod
    def blank(cls, length: int) -> "Column":
        return cls(pa.array([""]), np.zeros(length, np.int32), np.array([np.nan]))

    @classmethod
    def concat(cls, parts: Sequence["Column"]) -> "Column":
        """A value that several parts have is kept once, as a thousand daily files name the same ads."""
        texts = pa.concat_arrays([part.distinct for part in parts])
        stored = np.concatenate([part.stored for part in parts])
        merged = _coded(_coded(texts).astype(np.int64) << 32 | _coded(stored))
        kept = np.zeros(merged.max(initial=-1) + 1, np.intp)
        kept[merged] = np.arange(len(merged))
        by_part = np.split(merged, np.cumsum([len(part.distinct) for part in parts[:-1]]))
        codes = np.concatenate([own[part.codes] for part, own in zip(parts, by_part, strict=True)])
        return cls(texts.take(kept), codes, stored[kept])

    @cached_property
    def texts(self) -> list[str]:
        """The distinct values. A text may appear more than once."""
        return list(self.distinct.to_pylist())

    def __getitem__(self, index: int) -> str:
        return str(self.distinct[int(self.codes[index])].as_py())

    def matches(self, pattern: str) -> Mask:
        """Per row: whether the RE2 pattern occurs in the cell, whatever its case."""
        found = pc.match_substring_regex(self.distinct, pattern, ignore_case=True)
        if not pc.any(found).as_py():
            return np.zeros(len(self.codes), bool)
        return np.asarray(found.to_numpy(zero_copy_only=False)[self.codes])

    def take(self, rows: NDArray[Any] | slice) -> "Column":
        if isinstance(rows, slice) and rows == slice(0, len(self.codes)):
            return self
        codes = self.codes[rows]
        used = np.zeros(len(self.distinct), bool)
        used[codes] = True
        if used.all():
            return replace(self, codes=codes)
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return Column(self.distinct.filter(pa.array(used)), renumbered[codes], self.stored[used])

    def sorted(self) -> "Column":
        """The same cells, coded in a way that does not depend on the other files that they were read with."""
        order = pc.sort_indices(self.distinct).to_numpy()
        codes = np.argsort(order).astype(np.int32)[self.codes]
        return Column(self.distinct.take(order), codes, self.stored[order])


def file_slices(file_of: NDArray[np.int16]) -> dict[int, slice]:
    """Return where the rows of each file lie, by the file's index. Rows are in the order of their files."""
    edges = np.searchsorted(file_of, np.arange(file_of.max(initial=0) + 2, dtype=file_of.dtype)).tolist()
    return {file: slice(start, stop) for file, (start, stop) in enumerate(pairwise(edges)) if start < stop}


def _coded(values: pa.Array | NDArray[Any]) -> NDArray[np.int32]:
    """Return a code for each value, numbered in order of first appearance."""
    return np.asarray(pc.dictionary_encode(values).indices)


@dataclass(frozen=True, eq=False)
class Table:
    """The rows below a header, from one file or from several with the same layout.

    header: every name in the header row, repeats included; `cells` may hold only some of them.
    rows, file_of: per row, its number as a spreadsheet shows it, and its index in `files`.
    sample: the first text cells of each column, as evidence of how the file writes numbers.
    delimiter, encoding, header_row: how a text file is laid out. A byte-order mark is not part of `encoding`.
    keys: the columns by which messages describe a row, where nobody could look up its number, as in a database.
    """

    name: str
    header: tuple[str, ...]
    cells: Mapping[str, Column]
    rows: NDArray[np.int32]
    files: tuple[str, ...]
    file_of: NDArray[np.int16]
    delimiter: str | None = None
    sample: tuple[Sequence[str], ...] = ()
    encoding: str | None = None
    header_row: int = 0
    keys: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.cells)

    def find(self, name: str) -> str | None:
        """The column's name as the file spells it."""
        found = closest_spellings(name, self.header)
        if len(found) > 1:
            raise InputError(f'{self.name}: {len(found)} columns are called "{name}". Rename all but one.')
        return found[0] if found else None

    def require(self, *names: str) -> None:
        if missing := [name for name in dict.fromkeys(names) if self.find(name) is None]:
            raise InputError(
                *(
                    f'{self.name}: there is no column "{name}". {suggest(name, self.header)}'
                    for name in missing
                )
            )

    def column(self, name: str) -> Column:
        self.require(name)
        return self.cells[self.find(name) or name]

    def text(self, name: str) -> list[str]:
        column = self.column(name)
        return [column.texts[code] for code in column.codes]

    def place(self, index: int, column: str | None = None) -> str:
        """Where the row at `index` is, for the start of a message."""
        row = f"{self.files[self.file_of[index]]}, row {self.rows[index]}"
        if self.keys:
            row += f" ({', '.join(self.cells[key][index] or 'blank' for key in self.keys)})"
        return row if column is None else f'{row}, column "{self.find(column)}"'

    def take(self, rows: NDArray[Any]) -> "Table":
        """The rows at these positions, or under this mask."""
        if rows.dtype == bool and rows.all():
            return self
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        return replace(self, cells=cells, rows=self.rows[rows], file_of=self.file_of[rows])

    @classmethod
    def concat(cls, name: str, parts: Sequence["Table"]) -> "Table":
        """One table from one-file tables. A column that a file lacks is blank in its rows."""
        if len(parts) == 1:
            return parts[0]
        spelled: dict[str, dict[int, Column]] = {}
        for index, part in enumerate(parts):
            for own, column in part.cells.items():
                free = [known for known, found in spelled.items() if index not in found]
                spelled.setdefault(next(iter(closest_spellings(own, free)), own), {})[index] = column
        cells = {
            known: Column.concat([found.get(i) or Column.blank(len(part)) for i, part in enumerate(parts)])
            for known, found in spelled.items()
        }
        delimiters = {part.delimiter for part in parts}
        return cls(
            name=name,
            header=tuple(cells),
            cells=cells,
            rows=np.concatenate([part.rows for part in parts]),
            files=tuple(part.name for part in parts),
            file_of=np.repeat(np.arange(len(parts), dtype=np.int16), [len(part) for part in parts]),
            delimiter=delimiters.pop() if len(delimiters) == 1 else None,
            sample=tuple(cells for part in parts[:50] for cells in part.sample),
        )


@dataclass(frozen=True, eq=False)
class Parsed:
    """A column's values, with NaN or NaT where a cell is blank or unreadable.

    faults: for each unreadable distinct value, by its code, the words that follow it in a message.
    """

    table: Table
    name: str
    values: NDArray[Any]
    faults: Mapping[int, str] = field(default_factory=dict)

    @cached_property
    def unreadable(self) -> Mask:
        if not self.faults:
            return np.zeros(len(self.table), bool)
        return np.isin(self.table.column(self.name).codes, list(self.faults))

    def problem(self, index: int) -> str:
        """The message for an unreadable row."""
        column = self.table.column(self.name)
        text = column[index] if len(column[index]) <= 60 else column[index][:60] + "..."
        return f'{self.table.place(index, self.name)}: "{text}" {self.faults[int(column.codes[index])]}'

    def problems(self, among: Mask | None = None) -> list[str]:
        """Messages for the first few unreadable rows, and a count of the rest."""
        rows = np.flatnonzero(self.unreadable if among is None else self.unreadable & among)
        shown = SHOWN_PROBLEMS if len(rows) <= SHOWN_PROBLEMS else 3
        messages = [self.problem(index) for index in rows[:shown]]
        if len(rows) > shown:
            messages.append(
                f'{self.table.name}, column "{self.name}": {len(rows) - shown:,} more rows likewise.'
            )
        return messages

    def checked(self) -> NDArray[Any]:
        if problems := self.problems():
            raise InputError(*problems)
        return self.values
