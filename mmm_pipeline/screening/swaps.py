"""Two channels whose columns have changed places in the latest weeks."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from ..panel import Floats, Panel
from .expectation import Expectation, logs
from .regression import Regression
from .series import Series
from .suspect import QUARTER, Suspect
from .wording import export_again, period

_LARGEST_CHANNELS = 12
_LEAST_WEEKS = 26
_LEAST_RATIO = 1.3
# The log likelihood ratio of a swap, against no change.
_ALARM = 8.0


def find_swap(expectation: Expectation, usable: dict[str, np.ndarray]) -> Suspect | None:
    """A swap turns the channels' usual ratio over, which is twice as clear as the shift in either.

    `usable` has the weeks of each channel that may be judged.
    """
    panel = expectation.panel
    spend = {name: logs(Series("spend", name).of(panel) * weeks) for name, weeks in usable.items()}
    largest = sorted(spend, key=lambda name: -np.nansum(np.exp(spend[name][-QUARTER:])))[:_LARGEST_CHANNELS]
    for one, other in combinations(largest, 2):
        ratio = spend[one] - spend[other]
        before, recent = (own[np.isfinite(own)] for own in (ratio[:-QUARTER], ratio[-QUARTER:]))
        if len(before) < _LEAST_WEEKS or not len(recent):
            continue
        usual = float(np.median(before[-_LEAST_WEEKS:]))
        if abs(usual) > np.log(_LEAST_RATIO) and (np.cumsum(recent[::-1]) * usual < 0).any():
            regression = replace(expectation.alone(Series("spend", one)), logs=ratio)
            if (weeks := _turned_over(regression, usual)) and _both_moved(spend[one], spend[other], weeks):
                suspect = _suspect(one, other, panel, weeks)
                if suspect.could_matter(panel):
                    return suspect
    return None


def _turned_over(regression: Regression, usual: float) -> slice | None:
    count = len(regression.logs)
    latest = max(
        (regression.shift(count - length, count) for length in range(1, QUARTER + 1)), key=lambda s: s.z
    )
    if not latest.z:
        return None
    shift, rest = regression.set_apart(latest.weeks)
    off = (shift.size + 2 * usual) / shift.error
    is_swap = abs(off) < 2.5 and (shift.z**2 - off**2) / 2 > _ALARM and shift.z > rest.largest_z(shift)
    return slice(shift.start, count) if is_swap else None


def _both_moved(one: Floats, other: Floats, weeks: slice) -> bool:
    """One channel that jumps turns the ratio over too, but leaves the other where it was."""
    moves = [np.nanmean(own[weeks]) - np.nanmean(own[: weeks.start][-_LEAST_WEEKS:]) for own in (one, other)]
    return bool(abs(sum(moves)) < 0.6 * abs(moves[0] - moves[1]))


def _suspect(one: str, other: str, panel: Panel, weeks: slice) -> Suspect:
    series, pair = Series("spend", one), [panel.channels.index(name) for name in (one, other)]
    finding = (
        f'Two columns seem to have changed places: {period(panel.weeks[weeks])}, "{one}" has the usual spend of '
        f'"{other}", and the reverse.'
    )

    def mend(given: Panel) -> Panel:
        spend = given.spend.copy()
        spend[weeks, :, pair] = spend[weeks, :, pair[::-1]]
        return Series("spend").with_cells(given, spend)

    remedy = export_again(series, panel.weeks[weeks])
    return replace(Suspect.of(series, panel, weeks, finding, remedy, None), mend=mend)
