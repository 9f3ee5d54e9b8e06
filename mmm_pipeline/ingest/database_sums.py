"""Lets a database sum a large source over the labels that its settings do not name.

Sums would hide repeated rows, totals and unreadable figures. So the database is first asked whether there can
be any, and at the least doubt the caller reads every row.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..config.sources import SalesSource, Source, SpendSource
from ..errors import InputError
from ..tables import Table, holds_dates, looks_numeric, names_last_day, parse_dates
from ..tables.database import Database
from ..tables.database_rows import is_number, table_of_batches
from ..tables.names import tidy
from ..tables.numbers import LARGEST
from .columns import amount_columns, key_columns, value_columns
from .label_columns import finest_labels, is_currency, is_label, is_remark
from .non_data import entries_of, read_amounts, source_totals
from .repeats import rival_versions
from .rows import selected_rows
from .totals import SEARCHED_ROWS, date_step, may_have_grand_total

LARGE_ROWS = 2 * SEARCHED_ROWS

_SUM = {
    # It would add up a `real` in single precision, and any float in an order that varies.
    "postgresql": "SUM(CAST(CAST({0} AS TEXT) AS NUMERIC))",
    "sqlite": "SUM(CAST({0} AS REAL))",
}


def can_be_summed(database: Database, source: Source) -> bool:
    """Whether every figure adds up. A control is averaged, and reach or a price is multiplied row by row."""
    if database.kind not in _SUM or source.repeats == "once":
        return False
    if isinstance(source, SalesSource):
        return not (source.controls or source.population or source.outcome_times)
    return isinstance(source, SpendSource) and not source.reach


class Summation:
    """The queries that sum one source. `head` is the first rows of `statement`, whose columns are `names`.

    kept: the columns that the settings name, and those that give a row's currency or its last day.
    dropped: the other labels, which the sums run over.
    """

    def __init__(self, database: Database, statement: str, names: Sequence[str], head: Table, source: Source):
        self._database, self._head, self._source = database, head, source
        # The line break ends a comment on the statement's last line.
        self._from = f"FROM ({statement}\n) AS source"
        self._sql = {tidy(name): database.quoted(name) for name in names}
        self._date, self._values = head.find(source.date) or "", value_columns(head, source)
        self._keys = [head.find(name) or name for name in key_columns(source)]
        self._named = {*self._keys, *map(head.find, [*source.where, *source.where_not])}
        self._labels = [name for name in head.cells if name not in (self._date, *self._values)]
        first = head.take(np.arange(min(len(head), 50)))
        self._dates = [name for name in self._labels if holds_dates(first, name)]
        self.dropped = [name for name in self._labels if not self._must_stay(name)]
        self.kept = [name for name in head.cells if name not in (*self.dropped, *self._values)]

    def sums(self) -> Table | None:
        """Return the sums, or None if the source is small or its rows might be read differently."""
        is_plain = len(set(self._head.header)) == len(self._head.header) and not self._named & {*self._values}
        if not (self._date in self._sql and self.dropped and is_plain):
            return None
        [[count]] = self._rows(f"SELECT COUNT(*) {self._from}")
        if count < LARGE_ROWS or not self._figures_add_up() or self._has_doubtful_labels():
            return None
        if self._source.repeats == "refuse" and self._has_repeats():
            return None
        # Blank figures get rows of their own, so that they are still seen.
        groups = [*self._quoted(self.kept), *(f"{name} IS NULL" for name in self._quoted(self._values))]
        sums = {name: _SUM[self._database.kind].format(self._sql[name]) for name in self._values}
        kept = {name: self._sql[name] for name in self.kept}
        table = self._table(kept | sums, f"GROUP BY {', '.join(groups)}")
        return None if self._may_hide_totals(table, count) else table

    def _must_stay(self, name: str) -> bool:
        is_end = names_last_day(name) or (name in self._dates and not is_remark(name))
        return name in self._named or is_currency(name) or is_end

    def _figures_add_up(self) -> bool:
        """Whether all are numbers, and only money is negative. Text and NaN sort above every number."""
        if any(np.isnan(self._head.cells[name].stored).all() for name in self._values):
            return False
        extremes = ", ".join(f"MIN({name}), MAX({name})" for name in self._quoted(self._values))
        [found] = self._rows(f"SELECT {extremes} {self._from}")
        if not all(is_number(value) and abs(float(value)) <= LARGEST for value in found):
            return False
        amounts = amount_columns(self._head, self._source)
        return all(low >= 0 or name in amounts for name, low in zip(self._values, found[::2], strict=True))

    def _has_doubtful_labels(self) -> bool:
        """Whether some label could mark a total, or a forecast beside what happened."""
        texts = {name: f"CAST({self._sql[name]} AS TEXT)" for name in self._labels}
        for name, text in texts.items():
            # Ids and times are many, and only a blank or a word among them says anything.
            if name in self._dates or looks_numeric(self._head.cells[name].texts):
                texts[name] = f"CASE WHEN SUBSTR({text}, 1, 1) BETWEEN '0' AND '9' THEN '0' ELSE {text} END"
        # The constant keeps a row whose labels are all blank from being dropped as an empty one.
        labels = self._table(texts | {self._date: "0"}, f"LIMIT {SEARCHED_ROWS}", "SELECT DISTINCT")
        if len(labels) >= SEARCHED_ROWS or any(rival_versions(each.texts) for each in labels.cells.values()):
            return True
        entries = entries_of(labels, [], np.zeros(len(labels), "M8[D]"), [self._date], {})
        return self._source.total_rows != "keep" and bool(np.any([entries.called_total, *entries.hinted]))

    def _has_repeats(self) -> bool:
        """Whether two rows agree in all labels. Mostly a few of them show that none do, at less cost."""
        cells = {name: self._head.text(name) for name in (self._date, *self._labels)}
        labels = [name for name in self._labels if name not in self._keys and is_label(name, cells[name])]

        def repeats(chosen: list[str]) -> bool:
            names = self._quoted([*self._keys, *chosen])
            folded = ", ".join(
                f"LOWER(REPLACE(COALESCE(CAST({name} AS TEXT), ''), ' ', ''))" for name in names
            )
            return bool(self._rows(f"SELECT 1 {self._from} GROUP BY {folded} HAVING COUNT(*) > 1 LIMIT 1"))

        return repeats(finest_labels(cells, self._keys, labels)) and repeats(labels)

    def _may_hide_totals(self, sums: Table, count: int) -> bool:
        """Whether arithmetic finds a total in the rows of some dates, spread out as in a large file."""
        source, date = self._source, self._sql[self._date]
        days = parse_dates(sums, source.date, date_format=source.date_format)[0].values
        dates = len(sums.cells[self._date].distinct)
        if np.isnat(days).any() or len(np.unique(days)) < dates:  # Undated rows, or several times a day.
            return True
        if source.total_rows == "keep":
            return False
        amounts = np.nansum([*read_amounts(sums, source).values()], axis=0)
        if may_have_grand_total(amounts):
            return True
        numbered = (
            f"SELECT {date} AS day, ROW_NUMBER() OVER (ORDER BY {date}) AS n {self._from} GROUP BY {date}"
        )
        spread = f"SELECT day FROM ({numbered}) AS days WHERE (n - 1) % {date_step(count, dates)} = 0"
        sample = self._table(
            {name: self._sql[name] for name in self._head.cells}, f"WHERE {date} IN ({spread})"
        )
        try:
            day = parse_dates(sample, source.date, date_format=source.date_format)[0].checked()
            figures = list(read_amounts(sample, source).values())
            return bool(source_totals(sample, source, figures, day, selected_rows(sample, source, day)).any())
        except InputError:
            return True

    def _quoted(self, names: Iterable[str]) -> list[str]:
        return [self._sql[name] for name in names]

    def _rows(self, statement: str) -> list[Sequence[Any]]:
        return [row for batch in self._database.select(statement)[1] for row in batch]

    def _table(self, columns: Mapping[str, str], ending: str, verb: str = "SELECT") -> Table:
        _, batches = self._database.select(f"{verb} {', '.join(columns.values())} {self._from} {ending}")
        return table_of_batches(self._head.name, list(columns), batches)
