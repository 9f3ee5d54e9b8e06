"""Finds one experiment entered under two names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from math import isclose

from ..anchors import Anchor
from ..tables import fold
from .rows import Row

_SAME_WINDOW = 0.8
_SHOWN = 20


def double_counting(counted: Sequence[tuple[Row, Anchor]]) -> list[str]:
    by_channels = defaultdict(list)
    for row, anchor in counted:
        geos = frozenset(anchor.geos or filter(None, map(fold, row.text("geos").split("+"))))
        by_channels[anchor.channels].append((row, anchor, geos))
    return [problem for group in by_channels.values() for problem in islice(_pairs(group), _SHOWN)]


def _pairs(group: Sequence[tuple[Row, Anchor, frozenset[str]]]) -> Iterator[str]:
    for (row, anchor, geos), (other_row, other, other_geos) in combinations(group, 2):
        if geos and other_geos and not geos & other_geos:
            continue
        if _look_alike(anchor, other) and row.experiment != other_row.experiment:
            yield (
                f'{other_row.place}: "{other.id}" and "{anchor.id}" ({row.place}) look like one test under '
                "two names, which would be double counting. Retire one, give both the same name under "
                "experiment so that only the latest counts, or fill in geos if they ran in different places."
            )


def _look_alike(first: Anchor, second: Anchor) -> bool:
    same_result = isclose(_as_roas(first), _as_roas(second), rel_tol=0.01)
    same_arms = (first.spend_low, first.spend_high) == (second.spend_low, second.spend_high)
    if not (first.start and first.end and second.start and second.end):
        return first.start == second.start and same_result and same_arms
    shared = (min(first.end, second.end) - max(first.start, second.start)).days + 1
    spanned = (max(first.end, second.end) - min(first.start, second.start)).days + 1
    same_dates = shared > 0 and (
        abs((first.start - second.start).days) < 7 or shared >= _SAME_WINDOW * spanned
    )
    return same_dates and (same_arms or same_result)


def _as_roas(anchor: Anchor) -> float:
    if anchor.metric == "cpa":
        return 1 / anchor.estimate
    return anchor.estimate / anchor.spend if anchor.metric == "lift" and anchor.spend else anchor.estimate
