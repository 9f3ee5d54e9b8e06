"""Slips that run through a whole column, so that its own history cannot show them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from ..config import Settings
from ..ingest.wording import amount
from ..panel import Floats, Panel
from .series import Series
from .suspect import Suspect
from .wording import times

_ALL = slice(None)
_LEAST_WEEKS = 8
# Channels differ in size, but hardly by these factors from the nearest other one.
_TOO_LARGE, _TOO_SMALL = 25, 40
# Less is enough where the channel alone would cost this share of revenue.
_LARGE, _OF_REVENUE = 8, 0.3
_SPEND_OVER_REVENUE = 8


def find_running_total(series: Series, panel: Panel) -> Suspect | None:
    """A series that only rises, but for falls to about one week's worth when a new period begins."""
    if series.measure == "control":  # A count of stores or of members does nothing but rise.
        return None
    values = series.of(panel)
    weeks, known = panel.weeks[~np.isnan(values)], values[~np.isnan(values)]
    before, after = known[:-1], known[1:]
    rises, falls = after > before, after < before
    if rises.sum() < _LEAST_WEEKS or known.max() < 3 * known[known > 0].min(initial=np.inf):
        return None
    if not (_restarts_with_the_month(weeks, rises, falls) or _seldom_restarts(known, rises, falls)):
        return None
    finding = (
        f"A column seems to be a running total, such as year to date: {series} rises in {rises.sum()} of "
        f"{len(after)} weeks" + (", and otherwise starts afresh." if falls.any() else " and never falls.")
    )
    return Suspect.of(series, panel, _ALL, finding, "Export each week's own figure.", None)


def _restarts_with_the_month(weeks: pd.DatetimeIndex, rises: np.ndarray, falls: np.ndarray) -> bool:
    """Whether it often rises within a month, and falls only as one begins. A week may count in either of its months."""
    for day in (0, 3, 6):
        new_month = np.diff((weeks + pd.Timedelta(days=day)).month) != 0
        if (
            falls.sum() >= 5
            and (falls & ~new_month).sum() <= 0.1 * falls.sum()
            and (rises & ~new_month).sum() >= _LEAST_WEEKS
        ):
            return True
    return False


def _seldom_restarts(known: Floats, rises: np.ndarray, falls: np.ndarray) -> bool:
    before, after = known[:-1], known[1:]
    steps = (after - before)[rises]
    restarts = falls & (after < 0.7 * before) & (after < 5 * np.median(steps))
    # A budget that grows by the same share or amount every week is no running total, nor is a flight that builds up.
    steady = not falls.any() and np.std(np.diff(steps)) < 0.02 * np.median(steps)
    in_flights = (known > 0).mean() < 0.8
    return bool(
        rises.sum() >= 2.5 * falls.sum()
        and restarts.sum() >= 0.85 * falls.sum()
        and not (steady or in_flights)
    )


def find_wrong_units(panel: Panel, settings: Settings) -> Iterator[Suspect]:
    """A channel far out of scale with every other, or else all spend out of scale with revenue."""
    revenue = np.nanmedian(panel.outcome.sum(axis=1)) if settings.outcome_kind == "revenue" else np.inf
    spend = np.median(panel.spend.sum(axis=(1, 2)))
    if channel := _odd_channel(panel, revenue):
        yield channel
    elif spend > _SPEND_OVER_REVENUE * revenue > 0:
        finding = (
            "Revenue and spend seem to be in different units, such as thousands or cents: a usual week has a "
            f"revenue of {amount(revenue)} and a spend of {amount(spend)}."
        )
        remedy = (
            "Set scale on the source that is off or, if the outcome counts conversions, outcome_kind: count."
        )
        yield Suspect.of(Series("outcome"), panel, _ALL, finding, remedy, None)


def _odd_channel(panel: Panel, revenue: float) -> Suspect | None:
    """Where the channels' sizes fall into two groups far apart, the smaller group is the odd one."""
    weekly = {name: Series("spend", name).of(panel) for name in panel.paid}
    sizes = {name: np.median(spend[spend > 0]) for name, spend in weekly.items() if (spend > 0).any()}
    ranked = sorted(sizes, key=sizes.__getitem__)
    for below, (smaller, larger) in enumerate(pairwise(ranked), start=1):
        is_dear, above = sizes[larger] > _OF_REVENUE * revenue, len(ranked) - below
        if above < below or (above == below and is_dear):
            odd, other, limit = larger, smaller, _LARGE if is_dear else _TOO_LARGE
        else:
            odd, other, limit = smaller, larger, _TOO_SMALL
        # A new channel may well start with a trial budget.
        on_trial = odd == smaller and (weekly[odd] > 0).sum() < _LEAST_WEEKS
        if sizes[larger] > limit * sizes[smaller] and not on_trial:
            series, launch = Series("spend", odd), int((weekly[odd] > 0).argmax())
            finding = (
                f"A column seems to be in another unit, such as thousands or cents: {series} is usually "
                f'{amount(sizes[odd])} a week, {times(sizes[odd] / sizes[other])} that on "{other}", '
                "the nearest in size."
            )
            remedy = "Correct it, or give it a source of its own with a scale."
            return Suspect.of(series, panel, slice(launch, None), finding, remedy, None)
    return None
