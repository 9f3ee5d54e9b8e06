"""A date that is spread over columns: year and week, year and month, or year, month and day."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .dates import month_number
from .table import Column, Table
from .vocabulary import DAY, MONTH, WEEK, YEAR, mentions, only

_NUMBER = re.compile(r"\D*(\d{1,4})(\.0)?\D*")
_LAYOUTS = ({"year", "week"}, {"year", "month"}, {"year", "month", "day"})


def date_parts(name: str) -> list[str]:
    """Return the names of the columns in a date such as `year + week`."""
    return [part.strip() for part in name.split("+")]


def find_date_parts(table: Table, *units: str) -> str | None:
    """Return a name such as `year + week`, with the first of these units that has a column."""
    found: dict[str | None, str] = {}
    for name, column in table.cells.items():
        is_part = [bool(_NUMBER.fullmatch(text) or month_number(text)) for text in column.texts[:60] if text]
        if only(f"{YEAR}|{MONTH}|{WEEK}|{DAY}|iso|calendar|no|nr|nbr|num|number|name|of|in|de|del", name):
            found.setdefault(
                _role(name, column.texts, None) if 2 * sum(is_part) >= len(is_part) else None, name
            )
    for roles in (("year", "month", "day"), *(("year", unit) for unit in units)):
        if all(role in found for role in roles):
            return " + ".join(found[role] for role in roles)
    return None


def with_joined_date(table: Table, name: str, period: str | None = None) -> Table:
    """Return the table with one column `name` in place of its parts. Weeks are numbered as in ISO 8601."""
    if table.find(name) or len(parts := date_parts(name)) == 1:
        return table
    table.require(*parts)
    columns = {_role(part, table.column(part).texts, period): table.column(part) for part in parts}
    if len(columns) < len(parts) or set(columns) not in _LAYOUTS:
        raise InputError(
            f'{table.name}: "{name}" should be the columns of a year and a week, or of a year and a month. '
            "If their names do not say which, set period: week or period: month."
        )
    combinations, codes = np.unique([each.codes for each in columns.values()], axis=1, return_inverse=True)
    texts = [
        _joined({role: column.texts[code] for (role, column), code in zip(columns.items(), own, strict=True)})
        for own in combinations.T
    ]
    joined = Column(pa.array(texts, pa.string()), codes.ravel().astype(np.int32), np.full(len(texts), np.nan))
    replaced = set(map(table.find, parts))
    cells = {own: column for own, column in table.cells.items() if own not in replaced}
    return replace(table, header=(*table.header, name), cells=cells | {name: joined})


def _role(header: str, texts: Sequence[str], period: str | None) -> str | None:
    numbers = [int(found[1]) for text in texts if (found := _NUMBER.fullmatch(text))]
    if numbers and min(numbers) > 1000:
        return "year"
    for role, choices in (("day", DAY), ("week", WEEK), ("month", MONTH), ("year", YEAR)):
        if mentions(choices, header):
            return role
    if any(map(month_number, texts)):
        return "month"
    return period or ("week" if max(numbers, default=0) > 31 else None)


def _joined(cells: dict[str | None, str]) -> str:
    """Join the parts into a date. Cells that make none stay, so that a total is known and a message can quote them."""
    numbers = {role: int(found[1]) for role, text in cells.items() if (found := _NUMBER.fullmatch(text))}
    if month := month_number(cells.get("month", "")):
        numbers["month"] = month
    if len(numbers) < len(cells):
        return " / ".join(f"({text})" if text.isdigit() else text for text in cells.values() if text)
    year = numbers["year"] + 2000 * (numbers["year"] < 100)
    if "week" in numbers:
        return f"{year}-W{numbers['week']:02}"
    return f"{year}-{numbers['month']:02}-{numbers.get('day', 1):02}"
