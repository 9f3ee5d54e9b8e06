"""Weeks in which a series is empty, for longer than is its habit."""

from collections.abc import Iterator

import numpy as np

from ..ingest.wording import counted
from ..panel import Floats, Panel
from .series import Series
from .suspect import QUARTER, Suspect
from .wording import export_again, period

_LEAST_ACTIVE_WEEKS = 8
_RARELY_DARK = 0.1
_NEXT_TO_NOTHING = 0.1  # of a usual week
# So many conversions are never missing by chance.
_LEAST_MISSING_COUNT = 15


def runs_of(flags: np.ndarray) -> list[slice]:
    """Each unbroken run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(int(start), int(stop)) for start, stop in edges.reshape(-1, 2)]


def find_gaps(series: Series, panel: Panel, values: Floats, absent: np.ndarray | None) -> Iterator[Suspect]:
    """`values` is the series, with NaN in the weeks that are not to be judged. `absent` weeks have no rows."""
    active = values > 0
    if active.sum() < _LEAST_ACTIVE_WEEKS or _only_flights(series, panel):
        return
    launched = np.logical_or.accumulate(active) | (series.measure == "outcome")
    # A channel that often dips to next to nothing may as well dip to nothing.
    pauses = runs_of(launched & (values <= _NEXT_TO_NOTHING * np.median(values[active])))
    for spell in runs_of(launched & (values <= 0)):
        others = np.array(
            [each.stop - each.start for each in pauses if not each.start <= spell.start < each.stop]
        )
        dark_share = others.sum() / (launched & ~np.isnan(values)).sum()
        # One earlier outage does not make a habit.
        always_on = len(others) <= (not series.geo) and dark_share < _RARELY_DARK
        if absent is not None and absent[spell].any():
            unwritten = spell.start + np.flatnonzero(absent[spell])
            spell, habit = slice(unwritten[0], unwritten[-1] + 1), "the file writes a zero where it pauses"
        elif always_on or spell.stop - spell.start > _longest_pause(others):
            habit = (
                f"its longest other pause is {counted(others.max(), 'week')}"
                if len(others)
                else "it is never zero otherwise"
            )
        else:
            continue
        nearest = np.argsort(np.abs(np.flatnonzero(active) - (spell.start + spell.stop) / 2))[:QUARTER]
        usual = np.median(values[active][nearest]) * (1 - dark_share)
        is_count = series.measure == "outcome" and (values[active] % 1 == 0).all()
        if not (is_count and usual * (spell.stop - spell.start) < _LEAST_MISSING_COUNT):
            yield _suspect(series, panel, spell, usual, habit)


def _only_flights(series: Series, panel: Panel) -> bool:
    """Where every channel runs in flights, their pauses now and then coincide."""
    on_air = (series.cells(panel).sum(axis=1) > 0).mean(axis=0)
    return series.measure == "spend" and not series.name and bool(on_air.max() < 1 - 2 * _RARELY_DARK)


def _longest_pause(others: np.ndarray) -> float:
    """What a channel that runs in flights may do. The fewer its pauses so far, the less they say."""
    return float(others.max() * (1 + 2 / len(others)) + 2.5 * others.std())


def _suspect(series: Series, panel: Panel, spell: slice, usual: float, habit: str) -> Suspect:
    weeks, values = panel.weeks[spell], series.of(panel)[spell]
    finding = f"Rows seem to be missing: {series} is absent or zero {period(weeks)}, though {habit}."
    remedy = export_again(series, weeks)
    if (values < 0).all():
        finding = f"A sign seems to be wrong: {series} is negative {period(weeks)}."
    elif heir := _started_then(series, panel, spell):
        finding = (
            f'A channel seems to have been renamed: "{series.name}" stops and "{heir}" starts on '
            f"{weeks[0]:%Y-%m-%d}."
        )
        remedy = "List both names under one channel in mmm.yaml."
    return Suspect.of(series, panel, spell, finding, remedy, np.full(len(weeks), usual))


def _started_then(series: Series, panel: Panel, spell: slice) -> str | None:
    if series.measure != "spend" or not series.name or series.geo or spell.stop < len(panel.weeks):
        return None
    launches = {name: int((Series("spend", name).of(panel) > 0).argmax()) for name in panel.paid}
    return next((name for name, week in launches.items() if week and abs(week - spell.start) <= 1), None)
