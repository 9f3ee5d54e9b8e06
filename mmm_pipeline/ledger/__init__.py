"""The anchors table: what it says, which rows count, and every revision that it has had."""

from .declared import DeclaredAnchor, declared_anchors, design_anchors
from .design_file import GeoDesign, read_design
from .edit import add_rows, retire_row
from .history import history_table
from .ledger import LEDGER_CHECKS, Ledger, judge, read_ledger, rows_table, with_readouts
from .resolve import split_names
from .rows import Row, incoming_rows, read_rows
from .selection import standings
from .sheet import rows_as_csv

__all__ = [
    "LEDGER_CHECKS",
    "DeclaredAnchor",
    "GeoDesign",
    "Ledger",
    "Row",
    "add_rows",
    "declared_anchors",
    "design_anchors",
    "history_table",
    "incoming_rows",
    "judge",
    "read_design",
    "read_ledger",
    "read_rows",
    "retire_row",
    "rows_as_csv",
    "rows_table",
    "split_names",
    "standings",
    "with_readouts",
]
