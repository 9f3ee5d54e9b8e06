"""Finds the header among the first rows of a file."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from ..errors import InputError
from .names import name_key, tidy

HEAD_ROWS = 200
MAX_COLUMNS = 5_000

type Wanted = Callable[[Mapping[str, Sequence[str]]], Collection[str]]
"""Given the first cells of each column, by its name: the columns to load."""

_VALUE = re.compile(r"\W*\d[\d\W]*")


@dataclass(frozen=True)
class Header:
    """The row at `index`. Of two candidates, the one with the higher `score` is the likelier header."""

    index: int
    names: tuple[str, ...]
    matched: int
    score: tuple[int, int]

    def positions(self, wanted: Wanted | None, sample: Sequence[Sequence[str]]) -> dict[str, int]:
        """The columns to load, by name."""
        chosen = wanted(dict(zip(self.names, sample, strict=True))) if wanted else self.names
        return {name: position for position, name in enumerate(self.names) if name in chosen}


def find_header(rows: Sequence[Sequence[str]], expect: Collection[str]) -> Header | None:
    """The first row with the most expected names or, failing that, with the most words."""
    keys = {name_key(name) for name in expect}
    scores = []
    for row in rows[:HEAD_ROWS]:
        words = [cell for cell in map(tidy, row[:MAX_COLUMNS]) if cell]
        matched = len(keys.intersection(map(name_key, words))) if keys else 0
        named = sum(not _VALUE.fullmatch(word) for word in words)
        if matched == 1 < len(keys) and 2 * named <= len(words):
            matched = 0  # One name among figures is a label in a row of data.
        scores.append((matched, named if matched < max(len(keys), 2) else 0))
        if matched == len(keys) > 1:
            break
    if not any(map(any, scores)):
        return None
    index = scores.index(max(scores))
    names = tuple(tidy(cell) or f"column {position + 1}" for position, cell in enumerate(rows[index]))
    return Header(index, names, scores[index][0], scores[index])


def check_header(header: Header | None, name: str) -> Header:
    if header is None:
        raise InputError(f"{name}: the file is empty or has no row of column names. Export it again.")
    if len(header.names) > MAX_COLUMNS:
        raise InputError(f"{name}: {len(header.names):,} columns are past the limit of {MAX_COLUMNS:,}.")
    return header
