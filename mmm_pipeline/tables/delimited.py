"""CSV and TSV. Python's csv module reads the first rows to find the layout, and Arrow reads the rest."""

import csv
import io
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from ..errors import InputError
from .header import HEAD_ROWS, Header, Wanted, check_header, find_header
from .limits import MAX_ROWS, check_limit
from .table import SHOWN_PROBLEMS, Column, Table

_DELIMITERS = ",;\t|"
_HEAD_BYTES = 2**20
_BLOCK_BYTES = 4 * 2**20
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_OPEN_QUOTE = 'a quotation mark (") opens a cell and nothing closes it. Close it or remove it.'


def read_delimited(
    path: Path, name: str, expect: Collection[str], wanted: Wanted | None, encoding: str | None
) -> Table:
    encoding = encoding or _encoding(path)
    try:
        delimiter, head, header = _layout(path, name, expect, encoding)
        body = head[header.index + 1 :]
        sample = [[row[i].strip() for row in body if i < len(row)] for i in range(len(header.names))]
        positions = header.positions(wanted, sample)
        cells, rows = _read_body(path, name, encoding, delimiter, header, positions)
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
        delimiter,
        tuple(sample),
        encoding,
        header.index + 1,
    )


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES)
    whole_units = head + b"\0" * (len(head) % 2 if len(head) > _HEAD_BYTES else 0)
    match = charset_normalizer.from_bytes(
        whole_units, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0, preemptive_behaviour=False
    ).best()
    return match.encoding if match else "utf_8"


def _explain(name: str, encoding: str, error: Exception) -> str:
    if isinstance(error, UnicodeError) or "UTF8" in str(error):
        return (
            f"{name}: this is not {encoding.replace('_', '-')} text. Save it as CSV UTF-8, or name its "
            "encoding, as in encoding: cp1252."
        )
    if "straddl" in str(error) or "field limit" in str(error):
        return f"{name}: a row is far too long. Most likely {_OPEN_QUOTE}"
    return f"{name}: this cannot be read as CSV ({error}). Export it again."


def _split(text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    return list(islice(reader, HEAD_ROWS))


def _layout(
    path: Path, name: str, expect: Collection[str], encoding: str
) -> tuple[str, list[list[str]], Header]:
    with path.open(encoding=encoding, newline="") as file:
        text = file.read(_HEAD_BYTES).removeprefix("\ufeff")
    text = "".join(islice(io.StringIO(text, newline=""), 2 * HEAD_ROWS))
    layouts = []
    for delimiter in [mark for mark in _DELIMITERS if mark in text] or [","]:
        head = _split(text, delimiter)
        header = find_header(head, expect)
        layouts.append((delimiter, head, header))
        if header and header.matched == len(expect) > 1:
            break
    delimiter, head, header = max(layouts, key=lambda layout: layout[2].score if layout[2] else (0, 0))
    return delimiter, head, check_header(header, name)


def _read_body(
    path: Path, name: str, encoding: str, delimiter: str, header: Header, positions: dict[str, int]
) -> tuple[dict[str, Column], NDArray[np.int32]]:
    """The wanted columns below the header, and the rows' numbers."""
    width = len(header.names)
    # The last column is always read, since an open quote there would swallow the rest of the file unseen.
    read = sorted({*positions.values(), width - 1})
    even, uneven = _read_rows(path, name, encoding, delimiter, width, read)
    numbers = np.arange(1, len(even) + len(uneven) + 1, dtype=np.int32)
    numbers = np.delete(numbers, [number - 1 for number in uneven]) if uneven else numbers
    if len(even) and _swallows_rows(even[str(width - 1)][-1].as_py(), delimiter, width):
        raise InputError(f"{name}, row {numbers[-1]}: {_OPEN_QUOTE}")

    below = {number: text for number, text in uneven.items() if number > header.index + 1}
    padded = _pad(below, name, delimiter, width)
    keep: slice | NDArray[np.intp] = slice(int(np.searchsorted(numbers, header.index + 2)), None)
    if padded:
        numbers = np.concatenate([numbers, np.array(list(padded), np.int32)])
        order = np.argsort(numbers, kind="stable")
        keep = order[numbers[order] > header.index + 1]
    cells = {}
    for column, position in positions.items():
        extra = pa.array([row[position] for row in padded.values()], pa.string()).dictionary_encode()
        coded = pa.chunked_array([*even[str(position)].chunks, extra], _CODED_TEXT)
        even = even.drop_columns(str(position))
        cells[column] = Column.of_text(_unquote(coded.combine_chunks())).take(keep)
    return cells, numbers[keep]


def _read_rows(
    path: Path, name: str, encoding: str, delimiter: str, width: int, read: Sequence[int]
) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have `width` cells, and the text of the others by their number."""
    uneven: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    # Arrow numbers the uneven rows only when it reads on one thread.
    reading = arrow_csv.ReadOptions(
        column_names=[str(i) for i in range(width)],
        encoding=encoding.replace("_", "-"),
        block_size=_BLOCK_BYTES,
        use_threads=False,
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
    )
    types = {str(i): _CODED_TEXT for i in read}
    converting = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types))
    with pa.input_stream(path, compression=None) as file:
        even = arrow_csv.read_csv(file, reading, parsing, converting)
    check_limit(name, len(even) + len(uneven), MAX_ROWS, "rows")
    return even, uneven


def _swallows_rows(cell: str, delimiter: str, width: int) -> bool:
    return any(line.count(delimiter) >= max(width - 1, 1) for line in cell.splitlines()[1:])


def _pad(uneven: dict[int, str], name: str, delimiter: str, width: int) -> dict[int, list[str]]:
    """Short rows are filled with blanks. A long row is refused, since its cells may have slipped."""
    padded, problems = {}, []
    for number, text in uneven.items():
        row = next(iter(_split(text, delimiter)), [])
        if not row or row[0].startswith(("# ", "```")):
            continue
        if _swallows_rows(row[-1], delimiter, width):
            problems.append(f"{name}, row {number}: {_OPEN_QUOTE}")
        elif any(cell.strip() for cell in row[width:]):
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


def _unquote(cells: pa.DictionaryArray) -> pa.DictionaryArray:
    """Arrow keeps the quotes of a cell that follows a separator and a space."""
    bare = pa.compute.replace_substring_regex(cells.dictionary, r'^ +"(.*)" *$', r"\1")
    return pa.DictionaryArray.from_arrays(cells.indices, bare, safe=False)
