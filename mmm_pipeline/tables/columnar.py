"""Parquet files, and tables or queries in a DuckDB file."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, suggest
from .header import HEAD_ROWS, Wanted
from .limits import MAX_ROWS, check_limit
from .names import closest_spellings, tidy
from .table import Column, Table

# A query sees its own database and nothing else: no other files, no network, no downloaded extensions.
_CLOSED = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
}


def read_parquet(path: Path, name: str, wanted: Wanted | None) -> Table:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            check_limit(name, file.metadata.num_rows, MAX_ROWS, "rows")
            head = pa.Table.from_batches(islice(file.iter_batches(HEAD_ROWS), 1), file.schema_arrow)
            return _table(name, head, lambda column: file.read([column])[0], file.metadata.num_rows, wanted)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name}: this cannot be read as Parquet ({error}). Export it again.") from error


def read_duckdb(path: Path, name: str, wanted: Wanted | None, table: str | None, query: str | None) -> Table:
    import duckdb

    try:
        with duckdb.connect(path, read_only=True, config=dict(_CLOSED)) as connection:
            # Otherwise the day of a timestamp would depend on the machine.
            connection.execute("SET TimeZone = 'UTC'")
            connection.execute("SET enable_progress_bar = false")  # It would print among the results.
            if query is None:
                listed = connection.sql("SELECT table_schema, table_name FROM information_schema.tables")
                query = _select_all(name, table, listed.fetchall())
            kinds = [statement.type for statement in connection.extract_statements(query)]
            if kinds != [duckdb.StatementType.SELECT]:
                raise InputError(f"{name}: query must be one SELECT statement.")
            data = connection.sql(query).limit(MAX_ROWS + 1).to_arrow_table()
    except duckdb.Error as error:
        advice = " Close the program that is writing to it." if "lock" in str(error) else ""
        raise InputError(f"{name}: {error}{advice}") from error
    check_limit(name, len(data), MAX_ROWS, "rows")
    name = f"{name}, table {table}" if table else f"{name}, query"
    return _table(name, data.slice(0, HEAD_ROWS), data.column, len(data), wanted)


def _select_all(name: str, table: str | None, listed: list[tuple[str, str]]) -> str:
    known = {own if schema == "main" else f"{schema}.{own}": (schema, own) for schema, own in listed}
    found = closest_spellings(table.removeprefix("main."), known) if table else list(known)
    if len(found) != 1:
        cause = f'there is no table "{table}"' if table else "set table or query"
        raise InputError(f"{name}: {cause}. {suggest(table or '', known)}")
    return "FROM " + ".".join('"' + part.replace('"', '""') + '"' for part in known[found[0]])


def _table(
    name: str, head: pa.Table, load: Callable[[str], pa.ChunkedArray], length: int, wanted: Wanted | None
) -> Table:
    plain = {
        tidy(field.name): field.name
        for field in head.schema
        if not pa.types.is_nested(field.type) and not pa.types.is_binary(field.type)
        if head.schema.names.count(field.name) == 1
    }
    first = {column: _column(head[own]) for column, own in plain.items()}
    shown = {column: [cells.texts[code] for code in cells.codes] for column, cells in first.items()}
    chosen = wanted(shown) if wanted else plain
    cells = {column: _column(load(own)) for column, own in plain.items() if column in chosen}
    sample = [each.texts for each in first.values() if np.isnan(each.stored).all()]
    header = tuple(plain)
    rows = np.arange(1, length + 1, dtype=np.int32)
    return Table(name, header, cells, rows, (name,), np.zeros(length, np.int16), None, tuple(sample))


def _column(cells: pa.ChunkedArray) -> Column:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        cells = pc.local_timestamp(cells)
    if pa.types.is_null(cells.type) or not len(cells):
        return Column.blank(len(cells))
    coded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    texts = pc.fill_null(coded.dictionary.cast(pa.string()), "")
    column = Column.of_text(pa.DictionaryArray.from_arrays(coded.indices, texts))
    if not any(test(cells.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)):
        return column
    stored = coded.dictionary.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return Column(column.distinct, column.codes, stored)
