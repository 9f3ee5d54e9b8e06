"""The columns that a source needs: those that its settings name, and the labels that tell its rows apart."""

from collections.abc import Mapping, Sequence

from ..config.sources import ControlSource, SalesSource, Source, SpendSource
from ..tables import Table, date_parts, fold, looks_numeric, name_key, names_last_day, with_joined_date
from ..tables.header import Wanted
from .label_columns import finest_labels, is_label
from .patterns import is_pattern, matching, matching_columns
from .wording import each


def key_columns(source: Source) -> list[str]:
    """Return the columns that the settings give for a row's date, geo, channel and other parts."""
    channel_column = source.channel_column if isinstance(source, SpendSource) else None
    return [key for key in (*date_parts(source.date), source.geo, channel_column, *source.split_by) if key]


def required_columns(source: Source) -> list[str]:
    """Return the columns that the settings name outright, the date's first."""
    return list(dict.fromkeys(column for column in _named(source) if not is_pattern(column)))


def with_required_columns(table: Table, source: Source) -> Table:
    """Return the table with its date in one column. A missing column is refused."""
    required = required_columns(source)
    table.require(*(required[len(date_parts(source.date)) :] if table.find(source.date) else required))
    return with_joined_date(table, source.date, source.period)


def wanted_columns(source: Source, *, fewest_labels: bool = False) -> Wanted:
    """Return a function that chooses the columns to load from their first cells."""
    keys, named = key_columns(source), _named(source)

    def wanted(first_cells: Mapping[str, Sequence[str]]) -> set[str]:
        columns = {column for column in first_cells if _is_named(column, [*named, source.date])}
        labels = [
            column
            for column, cells in first_cells.items()
            if column not in columns and is_label(column, cells)
        ]
        if fewest_labels:
            labels = finest_labels(
                first_cells, [column for column in columns if _is_named(column, keys)], labels
            )
        # A remark tells no rows apart, but it may be where a row is called a total.
        remarks = [
            column for column, cells in first_cells.items() if not (fewest_labels or looks_numeric(cells))
        ]
        # A period's last day may be written as a number.
        return columns.union(labels, remarks, filter(names_last_day, () if fewest_labels else first_cells))

    return wanted


def value_columns(table: Table, source: Source) -> list[str]:
    """Return the columns that hold a source's values, the outcome or the amount first."""
    found = each(lambda pattern: matching_columns(table, pattern), _value_patterns(source))
    return list(dict.fromkeys(column for columns in found for column in columns))


def amount_columns(table: Table, source: Source) -> list[str]:
    """Return the columns of sales or of spend, or for a source with neither, its first column of values."""
    if isinstance(source, SpendSource) and not source.channel_column:
        organic = [
            rule.match for rules in source.organic.values() for rule in rules if not is_pattern(rule.match)
        ]
        rules = [rule.match for rules in source.channels.values() for rule in rules]
        found = [column for rule in rules for column in matching_columns(table, rule)]
        return [column for column in dict.fromkeys(found) if not _is_named(column, organic)]
    return value_columns(table, source)[:1]


def _value_patterns(source: Source) -> list[str]:
    names: list[str | None] = []
    if isinstance(source, SalesSource):
        names += [source.outcome, source.outcome_times]
    if isinstance(source, ControlSource):
        names += [source.population, *(control.column for control in source.controls.values())]
    if isinstance(source, SpendSource):
        names.append(source.amount)
        if not source.channel_column:
            names += [rule.match for rules in (source.channels | source.organic).values() for rule in rules]
        for columns in (source.exposure, source.reach, source.frequency):
            names += columns.values() if isinstance(columns, dict) else [columns]
    return [name for name in names if name]


def _named(source: Source) -> list[str]:
    return [*key_columns(source), *source.where, *source.where_not, *_value_patterns(source)]


def _is_named(column: str, names: Sequence[str]) -> bool:
    key = name_key(column)
    return any(
        key == name_key(name) or (is_pattern(name) and matching(name, [fold(column)])[0]) for name in names
    )
