"""CSV and TSV. Python's csv module reads the first rows to find the layout, and Arrow reads the rest."""

import csv
import io
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from ..errors import InputError
from .header import HEAD_ROWS, Header, Wanted, check_header, find_header
from .limits import MAX_ROWS, check_limit
from .numbers import looks_numeric
from .table import SHOWN_PROBLEMS, Column, Table

_DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 2**20
_BLOCK_BYTES = 4 * 2**20
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_OPEN_QUOTE = 'a quotation mark (") opens a cell and nothing closes it. Close it or remove it.'


@dataclass(frozen=True)
class _Layout:
    """`head` is the first rows, and `lines` the line of the file on which each of them ends."""

    encoding: str
    delimiter: str
    head: list[list[str]]
    lines: list[int]
    header: Header

    @property
    def width(self) -> int:
        return len(self.header.names)


def read_delimited(
    path: Path, name: str, expect: Collection[str], wanted: Wanted | None, encoding: str | None
) -> Table:
    encoding = encoding or _encoding(path)
    try:
        layout = _layout(path, name, expect, encoding)
        header, body = layout.header, layout.head[layout.header.index + 1 :]
        sample = tuple([row[i].strip() if i < len(row) else "" for row in body] for i in range(layout.width))
        cells, rows = _read_body(path, name, layout, header.positions(wanted, sample))
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        raise InputError(_explain(name, encoding, error)) from error
    file_of = np.zeros(len(rows), np.int16)
    return Table(
        name,
        header.names,
        cells,
        rows,
        (name,),
        file_of,
        layout.delimiter,
        sample,
        encoding,
        header.index + 1,
    )


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES)
    whole_units = head + b"\0" * (len(head) % 2 if len(head) > _HEAD_BYTES else 0)
    # The library ranks by how natural the text looks, which can put cp1252 above valid UTF-8.
    matches = charset_normalizer.from_bytes(whole_units, cp_isolation=_ENCODINGS, threshold=np.inf)
    return min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")


def _explain(name: str, encoding: str, error: Exception) -> str:
    if isinstance(error, UnicodeError) or "UTF8" in str(error):
        return (
            f"{name}: this is not {encoding.replace('_', '-')} text. Save it as CSV UTF-8, or name its "
            "encoding, as in encoding: cp1252."
        )
    if "straddl" in str(error) or "field limit" in str(error):
        return f"{name}: a row is far too long. Most likely {_OPEN_QUOTE}"
    return f"{name}: this cannot be read as CSV ({error}). Export it again."


def _split(text: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    return [row for row, _ in rows], [line for _, line in rows]


def _layout(path: Path, name: str, expect: Collection[str], encoding: str) -> _Layout:
    with path.open(encoding=encoding, newline="") as file:
        text = "".join(islice(iter(lambda: file.readline(_HEAD_BYTES), ""), 2 * HEAD_ROWS)).removeprefix(
            "\ufeff"
        )
    layouts = []
    for delimiter in [mark for mark in _DELIMITERS if mark in text] or [","]:
        head, lines = _split(text, delimiter)
        if header := find_header(head, expect):
            layouts.append(_Layout(encoding, delimiter, head, lines, header))
        if header and header.matched == len(expect) > 1:
            break
    check_header(max((each.header for each in layouts), key=lambda header: header.score, default=None), name)
    return max(layouts, key=lambda layout: layout.header.score)


def _read_body(
    path: Path, name: str, layout: _Layout, positions: dict[str, int]
) -> tuple[dict[str, Column], NDArray[np.int32]]:
    """The wanted columns below the header, and the rows' numbers."""
    if len(layout.head) == layout.header.index + 1:
        return dict.fromkeys(positions, Column.blank(0)), np.zeros(0, np.int32)
    even, uneven = _read_rows(path, layout, positions.values())
    check_limit(name, len(even) + len(uneven), MAX_ROWS, "rows")
    first = layout.header.index + 2
    numbers = np.arange(first, first + len(even) + len(uneven), dtype=np.int32)
    numbers = np.delete(numbers, [number - first for number in uneven]) if uneven else numbers
    if len(even) and _swallows_rows(even[str(layout.width - 1)][-1].as_py(), layout):
        raise InputError(f"{name}, row {numbers[-1]}: {_OPEN_QUOTE}")
    padded = _pad(uneven, name, layout)
    numbers = np.concatenate([numbers, np.array(list(padded), np.int32)])
    order = np.argsort(numbers, kind="stable") if padded else None

    def column(position: int) -> Column:
        read = even[str(position)]
        extra = pa.array([row[position] for row in padded.values()], read.type)
        coded = pc.dictionary_encode(pa.chunked_array([*read.chunks, extra]))
        cells = Column.of_text(_unquote(coded.combine_chunks()))
        return cells if order is None else cells.take(order)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        cells = dict(zip(positions, pool.map(column, positions.values()), strict=True))
    return cells, numbers if order is None else numbers[order]


def _read_rows(path: Path, layout: _Layout, positions: Iterable[int]) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have a cell for each column, and the text of the others by their number."""
    uneven: dict[int, str] = {}
    skipped = layout.lines[layout.header.index]
    # The last column is always read, since an open quote there would swallow the rest of the file unseen.
    types = {str(layout.width - 1): pa.string()} | {str(i): _cell_type(layout, i) for i in positions}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number - skipped + layout.header.index + 1] = row.text
        return "skip"

    def read(carefully: bool) -> pa.Table:
        reading = arrow_csv.ReadOptions(
            column_names=[str(i) for i in range(layout.width)],
            skip_rows=skipped,
            encoding=layout.encoding.replace("_", "-"),
            block_size=_BLOCK_BYTES,
            use_threads=not carefully,
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            ignore_empty_lines=False,
            newlines_in_values=carefully,
            invalid_row_handler=set_aside if carefully else None,
        )
        converting = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types))
        return arrow_csv.read_csv(pa.input_stream(path, compression=None), reading, parsing, converting)

    # On several threads Arrow can neither number an uneven row nor follow a line break inside quotes.
    if path.stat().st_size > _BLOCK_BYTES:
        with suppress(pa.ArrowInvalid):
            return read(carefully=False), uneven
    return read(carefully=True), uneven


def _cell_type(layout: _Layout, position: int) -> pa.DataType:
    """Return the type to read a column as. Coding labels by block saves memory, but costs time with figures."""
    first = [row[position] for row in layout.head[layout.header.index + 1 :][:20] if position < len(row)]
    return pa.string() if looks_numeric(first) else _CODED_TEXT


def _swallows_rows(cell: str, layout: _Layout) -> bool:
    return any(line.count(layout.delimiter) >= max(layout.width - 1, 1) for line in cell.splitlines()[1:])


def _pad(uneven: dict[int, str], name: str, layout: _Layout) -> dict[int, list[str]]:
    """Return the short rows filled with blanks. A long row is refused, since its cells may have slipped."""
    padded, problems = {}, []
    delimiter, width = layout.delimiter, layout.width
    for number, text in uneven.items():
        row = next(iter(_split(text, delimiter)[0]), [])
        if not row or row[0].startswith(("# ", "```")):
            continue
        if _swallows_rows(row[-1], layout):
            problems.append(f"{name}, row {number}: {_OPEN_QUOTE}")
        elif any(cell.strip() for cell in row[width:]) and not _is_captioned_sum(row, width):
            problems.append(
                f"{name}, row {number}: {len(row)} cells under {width} column names. "
                f"Put quotation marks around a value that contains {delimiter!r}."
            )
        if len(problems) == SHOWN_PROBLEMS:
            break
        padded[number] = row + [""] * (width - len(row))
    if problems:
        raise InputError(*problems)
    return padded


def _is_captioned_sum(row: list[str], width: int) -> bool:
    """Return whether the row is a total as Google Analytics writes it, with a caption after the last column."""
    figures = all(looks_numeric([cell]) for cell in row[:width] if cell.strip())
    return len(row) == width + 1 and not row[0].strip() and figures and not looks_numeric(row[width:])


def _unquote(cells: pa.DictionaryArray) -> pa.DictionaryArray:
    """Remove the quotes that Arrow keeps on a cell that follows a separator and a space."""
    bare = pc.replace_substring_regex(cells.dictionary, r'^ +"(.*)" *$', r"\1")
    return pa.DictionaryArray.from_arrays(cells.indices, bare, safe=False)
