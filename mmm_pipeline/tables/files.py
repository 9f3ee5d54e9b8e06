"""Opens a file of any supported kind."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from ..errors import InputError
from .columnar import read_duckdb, read_parquet
from .delimited import read_delimited
from .header import Wanted
from .limits import MAX_BYTES, check_limit
from .table import Table
from .workbook import read_workbook, visible_sheets

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: Path,
    expect: Collection[str] = (),
    *,
    name: str | None = None,
    sheet: str | None = None,
    table: str | None = None,
    query: str | None = None,
    encoding: str | None = None,
    wanted: Wanted | None = None,
) -> Table:
    """The rows below the header, without blank rows and repeats of the header.

    The names in `expect` locate the header, the separator and the sheet; none of them has to be there.
    `name` is what messages call the file. Its kind comes from its first bytes, whatever its extension.
    """
    name = name or path.name
    try:
        check_limit(name, path.stat().st_size, MAX_BYTES, "bytes")
        with path.open("rb") as file:
            signature = file.read(12)
        if signature[8:] == b"DUCK":
            found = read_duckdb(path, name, wanted, table, query)
        elif table or query:
            raise InputError(f"{name}: table and query need a DuckDB file, and this is none.")
        elif signature.startswith(b"PAR1"):
            found = read_parquet(path, name, wanted)
        elif signature.startswith(_WORKBOOK_SIGNATURES):
            found = read_workbook(path, name, expect, wanted, sheet)
        elif signature.startswith(b"\x1f\x8b"):
            raise InputError(f"{name}: the file is compressed. Unpack it first.")
        else:
            found = read_delimited(path, name, expect, wanted, encoding)
    except OSError as error:
        raise InputError(f"{name}: the file cannot be opened ({error.strerror}). Check its path.") from error
    return without_filler(found)


def sheet_names(path: Path) -> list[str]:
    """The visible sheets of a file that `read_table` can read. Only a workbook has any."""
    with path.open("rb") as file:
        return visible_sheets(path) if file.read(4) in _WORKBOOK_SIGNATURES else []


def without_filler(table: Table) -> Table:
    """Return the table without blank rows and repeats of the header."""
    blank, repeated = np.ones(len(table), bool), np.ones(len(table), bool)
    for name, column in table.cells.items():
        if not (blank | repeated).any():
            break
        blank &= column.matches("^(```)?$")
        repeated &= column.matches("^(" + re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", name) + ")?$")
    return table.take(~(blank | repeated))
