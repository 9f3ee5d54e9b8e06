"""Names in mmm.yaml that stand for many: `Brand*`, or a regular expression after `re:`."""

import fnmatch
import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from ..config.sources import REGEX_PREFIX
from ..errors import InputError, suggest
from ..tables import Table, fold
from ..tables.table import Mask


def is_pattern(text: str) -> bool:
    return text.startswith(REGEX_PREFIX) or "*" in text


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    if pattern.startswith(REGEX_PREFIX):
        return re.compile(pattern.removeprefix(REGEX_PREFIX), re.IGNORECASE)
    # Campaign names are full of brackets and question marks, so only the star is special.
    return re.compile("^" + fnmatch.translate(re.sub(r"([\[?])", r"[\1]", fold(pattern))))


def matching(pattern: str, folded: Sequence[str]) -> Mask:
    """Return which of the folded texts the name or pattern covers."""
    search = _compiled(pattern).search
    return np.array([search(text) is not None for text in folded], bool)


def matching_columns(table: Table, pattern: str) -> list[str]:
    if not is_pattern(pattern) or table.find(pattern):
        table.require(pattern)
        return [table.find(pattern) or pattern]
    found = np.flatnonzero(matching(pattern, [fold(name) for name in table.header]))
    if not found.size:
        raise InputError(f'{table.name}: no column matches "{pattern}". {suggest(pattern, table.header)}')
    return [table.header[index] for index in found]


def named_columns(table: Table, name: str, pattern: str) -> dict[str, str]:
    """Return each matching column with the name it goes by, which is its own if the pattern has none."""
    unnamed = name == pattern and is_pattern(pattern)
    return {column: column if unnamed else name for column in matching_columns(table, pattern)}
