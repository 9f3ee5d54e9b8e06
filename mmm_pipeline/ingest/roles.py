"""Columns that mmm.yaml gives a role that they cannot have, or two roles at once."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from ..config.sources import SpendSource
from ..errors import InputError
from ..panel import Floats, Panel
from .headers import Meaning, meaning, subject
from .measures import LoadedSource, Measure
from .sums import is_counter

_ROLES = {"outcome": "the outcome", "spend": "spend", "exposure": "exposure", "control": "a control"}
_LEAST_VALUES = 8


def check_columns(sources: Sequence[LoadedSource]) -> None:
    uses: dict[str, list[tuple[LoadedSource, Measure]]] = {}
    for loaded in sources:
        for measure in loaded.measures:
            if measure.kind in _ROLES:
                uses.setdefault(loaded.rows.table.find(measure.column) or "", []).append((loaded, measure))
    problems = [
        f'mmm.yaml: column "{column}" of {one[0].rows.name} is both {_role(one[1])} and {_role(other[1])}, '
        "and would count twice. Keep one."
        for column, found in uses.items()
        for one, other in combinations(found, 2)
        if _clash(*one, *other) and _share_rows(*one, *other)
    ]
    problems += [problem for loaded in sources for problem in _budgets_named_as_spend(loaded, set(uses))]
    if problems:
        raise InputError(*dict.fromkeys(problems))


def _role(measure: Measure) -> str:
    names = measure.belongs_to.names
    is_named = measure.kind != "outcome" and len(names) == 1
    return _ROLES[measure.kind] + (f' ("{names[0]}")' if is_named else "")


def _clash(loaded: LoadedSource, one: Measure, beside: LoadedSource, other: Measure) -> bool:
    if one.kind != other.kind:
        return {one.kind, other.kind} != {"spend", "exposure"}
    # Sources that state a scale may share a column out, or add a fee to it.
    is_shared_out = loaded is not beside and any(_is_scaled(each) for each in (loaded, beside))
    return one.kind != "control" and not is_shared_out


def _is_scaled(loaded: LoadedSource) -> bool:
    return isinstance(source := loaded.rows.source, SpendSource) and source.scale != 1


def _share_rows(loaded: LoadedSource, one: Measure, beside: LoadedSource, other: Measure) -> bool:
    def row_numbers(own: LoadedSource, measure: Measure, file: str) -> np.ndarray:
        table = own.rows.table
        counts = own.rows.used & (measure.belongs_to.codes >= 0) & (np.nan_to_num(measure.values) != 0)
        return table.rows[counts & (table.file_of == table.files.index(file))]

    if loaded.rows.source.query != beside.rows.source.query:
        return False
    files = sorted(set(loaded.rows.table.files) & set(beside.rows.table.files))
    return any(
        np.isin(row_numbers(loaded, one, file), row_numbers(beside, other, file)).any() for file in files
    )


def _budgets_named_as_spend(loaded: LoadedSource, used: set[str]) -> Iterator[str]:
    """Yield a message for a budget or a price per click named as spend, in a file that also has the cost."""
    table = loaded.rows.table
    for column in (table.find(each.column) or "" for each in loaded.measures if each.kind == "spend"):
        if (kind := meaning(column)) not in (Meaning.PLANNED, Meaning.RATE):
            continue
        costs = [name for name in table.header if name not in used and meaning(name).is_cost]
        if own := [name for name in costs if subject(name) in ("", subject(column))]:
            yield (
                f'{table.name}: "{column}" is {kind.value}, and what was spent is in "{own[0]}". Name that '
                "column in mmm.yaml, or rename this one if it really is spend."
            )


def check_figures(panel: Panel) -> None:
    """Refuses a channel that only counts the rows or weeks, and a copy of the outcome under another name."""
    known = ~panel.excluded
    outcome = panel.outcome[known]
    problems = []
    for index, name in enumerate(panel.channels):
        spend = panel.spend[..., index]
        if is_counter(spend[:, 0]):
            problems.append(f'The channel "{name}" goes up by 1 each week, like the number of a row or week.')
        elif _is_copy(spend[known], outcome):
            problems.append(f'The channel "{name}" equals the outcome in every week.')
    for index, name in enumerate(panel.controls):
        assert panel.control_values is not None
        values = panel.control_values[..., index][known]
        if values.sum() and _is_copy(values * outcome.sum() / values.sum(), outcome):
            problems.append(
                f'The control "{name}" is the outcome itself, and leaves media nothing to explain.'
            )
    if problems:
        raise InputError(*(f"{problem} Take it out of mmm.yaml." for problem in problems))


def _is_copy(values: Floats, outcome: Floats) -> bool:
    return len(np.unique(outcome)) >= _LEAST_VALUES and np.allclose(
        values, outcome, 0, 1e-3 * np.ptp(outcome)
    )
