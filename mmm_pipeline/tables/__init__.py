"""The one reader of users' tabular files: CSV, TSV, workbooks, Parquet and DuckDB.

    table = read_table(path, expect=["id", "estimate", "start", "end"])
    table.require("id", "estimate")              # InputError that lists every missing column
    table.find("se")                             # the header as the file spells it, or None
    table.text("id")                             # list[str], trimmed; "" for a blank
    table.rows                                   # each row's number as a spreadsheet shows it
    table.place(3)                               # 'anchors.csv, row 5'
    estimate = parse_numbers(table, "estimate")  # .values is NaN where blank or unreadable
    start, end = parse_dates(table, "start", "end", series=False)  # datetime64[D], NaT likewise
    estimate.problems()                          # messages; .checked() raises them or gives the values

Cells stay text until a parser has seen the whole column. Where two readings survive, a value is a problem and
never a guess. Column names match whatever their case, spacing or punctuation.
"""

from .date_columns import dated_by_end, holds_dates, names_last_day
from .date_parts import date_parts, with_joined_date
from .dates import parse_dates
from .files import read_table
from .names import fold, name_key
from .numbers import MISSING, looks_numeric, parse_numbers
from .table import Column, Parsed, Table

__all__ = [
    "MISSING",
    "Column",
    "Parsed",
    "Table",
    "date_parts",
    "dated_by_end",
    "fold",
    "holds_dates",
    "looks_numeric",
    "name_key",
    "names_last_day",
    "parse_dates",
    "parse_numbers",
    "read_table",
    "with_joined_date",
]
