"""The anchors table: what it says, which rows count, and every revision that it has had."""

from .history import read_history
from .ledger import LEDGER_CHECKS, Ledger, read_ledger, rows_table
from .rows import Row, read_rows

__all__ = [
    "LEDGER_CHECKS",
    "Ledger",
    "Row",
    "read_history",
    "read_ledger",
    "read_rows",
    "rows_table",
]
