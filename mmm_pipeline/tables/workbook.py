"""Excel and OpenDocument workbooks."""

from collections.abc import Collection, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ..errors import InputError, suggest
from .header import HEAD_ROWS, Header, Wanted, check_header, find_header
from .limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS, check_limit
from .names import closest_spellings, tidy
from .table import Column, Table
from .workbook_size import check_unpacked_size


def read_workbook(
    path: Path, name: str, expect: Collection[str], wanted: Wanted | None, sheet: str | None
) -> Table:
    check_limit(name, path.stat().st_size, MAX_WORKBOOK_BYTES, "bytes")
    check_unpacked_size(path, name)
    try:
        book = _open(path)
        sheet, header = _choose_sheet(book, name, expect, sheet)
        body = _cells(book.get_sheet_by_name(sheet, load_merged_cells=False))[header.index + 1 :]
    except CalamineError as error:
        raise InputError(
            f"{name}: this workbook cannot be opened ({error}). Save it again, without a password."
        ) from error
    if len(book.sheet_names) > 1:
        name = f'{name}, sheet "{sheet}"'
    by_column = list(zip(*body, strict=True)) or [()] * len(header.names)
    shown = [[_text(cell) for cell in cells[:HEAD_ROWS]] for cells in by_column]
    cells = {column: _column(by_column[i]) for column, i in header.positions(wanted, shown).items()}
    rows = np.arange(len(body), dtype=np.int32) + header.index + 2
    sample = tuple([cell for cell in cells[:HEAD_ROWS] if isinstance(cell, str)] for cells in by_column)
    return Table(name, header.names, cells, rows, (name,), np.zeros(len(rows), np.int16), None, sample)


def visible_sheets(path: Path) -> list[str]:
    """The sheets of a workbook that `read_workbook` has accepted."""
    return _visible(_open(path))


def _open(path: Path) -> CalamineWorkbook:
    with path.open("rb") as file:
        return CalamineWorkbook.from_filelike(file)


def _visible(book: CalamineWorkbook) -> list[str]:
    return [
        info.name
        for info in book.sheets_metadata
        if info.typ == SheetTypeEnum.WorkSheet and info.visible == SheetVisibleEnum.Visible
    ]


def _choose_sheet(
    book: CalamineWorkbook, name: str, expect: Collection[str], sheet: str | None
) -> tuple[str, Header]:
    """The named sheet, or else the one visible sheet that has the expected columns."""
    if sheet is None:
        titles = _visible(book)
    elif not (titles := closest_spellings(sheet, book.sheet_names)):
        raise InputError(f'{name}: there is no sheet "{sheet}". {suggest(sheet, book.sheet_names)}')
    headers = {}
    for title in titles:
        cells = book.get_sheet_by_name(title, load_merged_cells=False)
        last_row, last_column = cells.end or (0, 0)
        check_limit(name, (last_row + 1) * (last_column + 1), MAX_WORKBOOK_CELLS, "cells")
        head = [list(map(_text, row)) for row in _cells(cells, HEAD_ROWS)]
        if header := find_header(head, expect):
            headers[title] = header
    best = max(headers, key=lambda title: headers[title].score, default="")
    header = check_header(headers.get(best), name)
    rivals = [f'"{title}"' for title, other in headers.items() if other.matched == header.matched > 1]
    if len(rivals) > 1:
        raise InputError(
            f"{name}: the sheets {', '.join(rivals)} all have the columns. Choose one with sheet."
        )
    return best, header


def _cells(sheet: CalamineSheet, rows: int | None = None) -> list[list[Any]]:
    # Errors such as #REF! would otherwise read as blanks.
    return sheet.to_python(skip_empty_area=False, nrows=rows, preserve_errors=True)


def _text(cell: Any) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else tidy(str(cell))


def _column(cells: Sequence[Any]) -> Column:
    # The type is part of the key because True == 1.
    seen: dict[tuple[type, Any], int] = {}
    cells = [cell.value if isinstance(cell, CellError) else cell for cell in cells]
    codes = np.array([seen.setdefault((type(cell), cell), len(seen)) for cell in cells], np.int32)
    stored = np.array([cell if kind in (int, float) else np.nan for kind, cell in seen], float)
    return Column(pa.array([_text(cell) for _, cell in seen], pa.string()), codes, stored)
