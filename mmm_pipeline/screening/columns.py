"""Slips that run through a whole column, so that its own history cannot show them."""

from collections.abc import Iterator

import numpy as np

from ..config import Settings
from ..ingest.wording import amount
from ..panel import Panel
from .series import Series
from .suspect import Suspect
from .wording import times

_ALL = slice(None)
_LEAST_WEEKS = 8
# Channels differ in size, but hardly by these factors from the nearest other one.
_TOO_LARGE, _TOO_SMALL = 25, 200
# Less is enough where the channel alone would cost this share of revenue.
_LARGE, _OF_REVENUE = 8, 0.3
_SPEND_OVER_REVENUE = 8


def find_running_total(series: Series, panel: Panel) -> Suspect | None:
    """A series that only rises, but for falls to about one week's worth when a new period begins."""
    if series.measure == "control":  # A count of stores or of members does nothing but rise.
        return None
    values = series.of(panel)
    known = values[~np.isnan(values)]
    before, after = known[:-1], known[1:]
    rises, falls = after > before, after < before
    if rises.sum() < max(_LEAST_WEEKS, 2.5 * falls.sum()) or (known > 0).mean() < 0.8:
        return None
    step = np.median((after - before)[rises])
    restarts = falls & (after < 0.7 * before) & (after < 5 * step)
    # A budget that grows by the same share or amount every week is no running total.
    steady = np.std(np.diff((after - before)[rises])) < 0.02 * step and not falls.any()
    if restarts.sum() < 0.85 * falls.sum() or known.max() < 3 * known[known > 0].min() or steady:
        return None
    finding = (
        f"A column seems to be a running total, such as year to date: {series} rises in {rises.sum()} of "
        f"{len(after)} weeks" + (", and otherwise starts afresh." if falls.any() else " and never falls.")
    )
    return Suspect.of(series, panel, _ALL, finding, "Export each week's own figure.", None)


def find_wrong_units(panel: Panel, settings: Settings) -> Iterator[Suspect]:
    """A channel far out of scale with every other, or all spend out of scale with revenue."""
    weekly = {name: Series("spend", name).of(panel) for name in panel.paid}
    sizes = {name: np.median(spend[spend > 0]) for name, spend in weekly.items() if (spend > 0).any()}
    revenue = np.nanmedian(panel.outcome.sum(axis=1)) if settings.outcome_kind == "revenue" else np.inf
    ranked = sorted(sizes, key=sizes.__getitem__)
    for smaller, larger, above in zip(ranked, ranked[1:], range(len(ranked) - 1, 0, -1), strict=False):
        ratio, below = sizes[larger] / sizes[smaller], len(ranked) - above
        odd, other = (
            (larger, smaller)
            if above < below or (above == below and sizes[larger] > _OF_REVENUE * revenue)
            else (smaller, larger)
        )
        # A new channel may well start with a trial budget.
        on_trial = odd == smaller and (weekly[odd] > 0).sum() < _LEAST_WEEKS
        limit = _TOO_SMALL if odd == smaller else _LARGE if sizes[odd] > _OF_REVENUE * revenue else _TOO_LARGE
        if ratio > limit and not on_trial:
            series, first = Series("spend", odd), int((weekly[odd] > 0).argmax())
            finding = (
                f"A column seems to be in another unit, such as thousands or cents: {series} is usually "
                f'{amount(sizes[odd])} a week, {times(sizes[odd] / sizes[other])} that on "{other}", '
                "the nearest in size."
            )
            remedy = "Correct it, or give it a source of its own with a scale."
            yield Suspect.of(series, panel, slice(first, None), finding, remedy, None)
            return
    spend = np.median(panel.spend.sum(axis=(1, 2)))
    if spend > _SPEND_OVER_REVENUE * revenue > 0:
        finding = (
            "Revenue and spend seem to be in different units, such as thousands or cents: a usual week has a "
            f"revenue of {amount(revenue)} and a spend of {spend:,.0f}."
        )
        remedy = (
            "Set scale on the source that is off or, if the outcome counts conversions, outcome_kind: count."
        )
        yield Suspect.of(Series("outcome"), panel, _ALL, finding, remedy, None)
