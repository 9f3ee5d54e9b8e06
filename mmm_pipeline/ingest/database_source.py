"""The rows of a source that is a table or a query in a database."""

from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from ..config.sources import Source
from ..tables import Table
from ..tables.database import Database, single_select
from ..tables.database_rows import table_of_batches
from .columns import key_columns, wanted_columns, with_required_columns
from .database_sums import Summation, can_be_summed
from .rows import SourceRows, read_rows
from .wording import quoted


def read_database_rows(folder: Path, source: Source, *, is_shared: bool = False) -> SourceRows:
    """Read every row, or the database's sums of them where those give the same panel.

    A table that `is_shared` by two sources is never summed, since the checks between them compare their rows.
    """
    assert source.url_env
    name, wanted = source.origin, wanted_columns(source)
    query = source.query and single_select(source.query, name)
    with Database(source.url_env, name, folder, source.timeout_seconds) as database:
        statement = query or "SELECT * FROM " + ".".join(
            map(database.quoted, (source.table or "").split("."))
        )
        names, batches = database.select(statement)
        first = list(islice(batches, 2))
        head = with_required_columns(table_of_batches(name, names, first[:1], wanted), source)
        if len(first) < 2:
            return _rows(head, source)
        if not is_shared and can_be_summed(database, source):
            summation = Summation(database, statement, names, head, source)
            if sums := summation.sums():
                rows = _rows(sums, source.model_copy(update={"repeats": "sum"}))
                rows.notices.append(f"{name}: the database summed the rows over {quoted(summation.dropped)}.")
                return rows
        table = table_of_batches(name, names, chain(first, batches), wanted)
    return _rows(with_required_columns(table, source), source)


def _rows(table: Table, source: Source) -> SourceRows:
    keys = tuple(filter(None, map(table.find, key_columns(source))))
    return read_rows(replace(table, keys=keys), source)
