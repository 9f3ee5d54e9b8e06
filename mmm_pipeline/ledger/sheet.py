"""A user's CSV file, changed one row at a time. Every other row keeps its exact text."""

import csv
import io
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ..tables import Table
from .columns import cell_text, column_of
from .rows import Row


@dataclass
class Sheet:
    """`records` holds each row's text with its line end, which a quoted cell may make several lines."""

    records: list[str]
    header: int
    last: int
    columns: list[str]
    delimiter: str

    @classmethod
    def of(cls, text: str, table: Table, rows: Iterable[Row]) -> Self:
        """New rows go below the last of `rows`, and so above any footnotes."""
        lines, delimiter = list(io.StringIO(text, newline="")), table.delimiter or ","
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        ends = [0, *(reader.line_num for _ in reader)]
        records = ["".join(lines[start:end]) for start, end in itertools.pairwise(ends)]
        header = (table.header_row or 1) - 1
        return cls(
            records,
            header,
            max((row.line - 1 for row in rows), default=header),
            list(map(column_of, table.header)),
            delimiter,
        )

    @property
    def text(self) -> str:
        return "".join(self.records)

    def append(self, fields: Mapping[str, object], decimal: str) -> None:
        self._add_columns(fields)
        if not _line_end(self.records[self.last]):
            self.records[self.last] += self._newline
        self.last += 1
        cells = [cell_text(fields.get(name), decimal) for name in self.columns]
        self.records.insert(self.last, _record(cells, self.delimiter) + self._newline)

    def set(self, row: Row, column: str, text: str) -> None:
        self._add_columns([column])
        record = self.records[row.line - 1]
        cells = self._cells(record)
        cells += [""] * (len(self.columns) - len(cells))
        cells[self.columns.index(column)] = text
        self.records[row.line - 1] = _record(cells, self.delimiter) + _line_end(record)

    @property
    def _newline(self) -> str:
        return _line_end(self.records[self.header]) or "\n"

    def _cells(self, record: str) -> list[str]:
        return next(csv.reader([record], delimiter=self.delimiter, skipinitialspace=True), [])

    def _add_columns(self, names: Iterable[str]) -> None:
        if not (new := [name for name in names if name not in self.columns]):
            return
        for index in range(self.header, self.last + 1):
            record = self.records[index]
            if len(self._cells(record)) == len(self.columns):
                added = _record(["", *(new if index == self.header else [""] * len(new))], self.delimiter)
                self.records[index] = record.removesuffix(_line_end(record)) + added + _line_end(record)
        self.columns += new


def rows_as_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """With a header."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    records = [columns, *([cell_text(row.get(name)) for name in columns] for row in rows)]
    return "".join(_record(cells, ",") + "\n" for cells in records)


def _record(cells: Sequence[str], delimiter: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def _line_end(record: str) -> str:
    return record[len(record.rstrip("\r\n")) :]
