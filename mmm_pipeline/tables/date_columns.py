"""What a column's cells and header say about its dates."""

import re

import numpy as np

from .dates import parse_dates
from .names import words
from .table import Table

_ENDS = re.compile(
    r"\b((week|wk)?end(s|ed|ing)?|w e|we|eow|until|wochenende|ende|berichtsende|fin|fine)\b|^(date )?to( date)?$"
)
_STARTS = re.compile(r"start|begin|commenc|from|inicio|début")


def holds_dates(table: Table, name: str) -> bool:
    """Whether most of the filled cells are dates, even if day and month could be either way round."""
    [dates] = parse_dates(table, name)
    ambiguous = any(fault.startswith("can be") for fault in dates.faults.values())
    return ambiguous or bool(np.sum(~np.isnat(dates.values)) > dates.unreadable.sum())


def names_last_day(header: str) -> bool:
    """Return whether the header names a period's last day, as `Week ending` and `w/e` do."""
    return bool(_ENDS.search(words(header)) and not _STARTS.search(words(header)))


def dated_by_end(file: str, header: str, week_label: str | None) -> tuple[bool, list[str]]:
    """Whether weekly dates are their weeks' last days, with a notice if only the header says so."""
    if week_label or not names_last_day(header):
        return week_label == "end", []
    return True, [
        f'{file}: going by its name, each date under "{header}" is read as the last day of its week. '
        "Set week_label to end to confirm that, or to start if it is the first."
    ]
