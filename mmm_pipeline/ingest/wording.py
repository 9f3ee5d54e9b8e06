"""Pieces that messages about data share."""

from collections.abc import Callable, Iterable
from typing import SupportsInt

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError


def listing(items: Iterable[object], shown: int = 5) -> str:
    """Return the first few items, and how many more there are."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - shown:,} more" if len(texts) > shown else ""
    return ", ".join(texts[:shown]) + rest


def quoted(names: Iterable[str], shown: int = 5) -> str:
    return listing((f'"{name}"' for name in names), shown)


def week_ranges(starts: NDArray[np.datetime64], shown: int = 12) -> str:
    """Return the weeks as `exclude_weeks` takes them, with each run of consecutive ones as a range."""
    runs = np.split(starts, np.flatnonzero(np.diff(starts) > np.timedelta64(7, "D")) + 1)
    return listing((run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs), shown)


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if int(count) == 1 else 's'}"


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def each[Item, Result](step: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return the step's result for every item, or raise one error with the problems of them all."""
    results, problems = [], list[str]()
    for item in items:
        try:
            results.append(step(item))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return results
