"""What a business would spend if it went on as it does: its seasonal calendar, at today's level."""

from dataclasses import dataclass
from typing import Literal, Self
from weakref import WeakKeyDictionary

import numpy as np

from ...model.gaps import on_file, stretches
from ...model.levels import latest_ratio
from ...panel import Floats, Panel

YEAR, QUARTER = 52, 13
_SMOOTHING = 4
_SEASON_ERRORS = 1.3
_SHORTEST_PAUSE = 3

type Basis = Literal["seasonal", "recent level", "new", "ended"]


@dataclass(frozen=True, eq=False)
class Habit:
    """`year` is (week, geo, channel) spend in the 52 weeks after the data, and `bases` is each channel's rule."""

    year: Floats
    bases: tuple[Basis, ...]

    @classmethod
    def of(cls, panel: Panel) -> Self:
        known = on_file(panel)
        recent = panel.spend[known][-QUARTER:]
        weekly = _filled(np.maximum(panel.spend.sum(axis=1), 0), known)
        year = np.tile(np.maximum(recent.sum(axis=1).mean(axis=0), 0), (YEAR, 1))
        bases: list[Basis] = ["recent level"] * len(panel.channels)
        for channel, spend in enumerate(weekly.T):
            if _has_ended(spend):
                year[:, channel], bases[channel] = 0, "ended"
            elif (launch := _launch(spend)) is not None:
                year[:, channel], bases[channel] = spend[launch:][-QUARTER:].mean(), "new"
        lasting = np.array(bases) == "recent level"
        for channel in np.flatnonzero(lasting).tolist() if _has_season(weekly[:, lasting]) else ():
            if (seasonal := _last_year_at_todays_level(weekly[:, channel])) is not None:
                year[:, channel], bases[channel] = seasonal, "seasonal"
        return cls(year[:, None] * timing(panel, np.maximum(recent, 0)).sum(axis=0), tuple(bases))

    def spend(self, weeks: int) -> Floats:
        """(week, geo, channel), from the week after the data."""
        return self.year[np.arange(weeks) % YEAR]


_HABITS: WeakKeyDictionary[Panel, Habit] = WeakKeyDictionary()


def habit_of(panel: Panel) -> Habit:
    """It is worked out once for a panel, as a run makes many plans."""
    if panel not in _HABITS:
        _HABITS[panel] = Habit.of(panel)
    return _HABITS[panel]


def timing(panel: Panel, path: Floats) -> Floats:
    """(week, geo, channel): how each channel spreads one unit of money.

    A channel that is dark in `path` spreads it evenly over the weeks, and over the geos as it used to.
    """
    past = np.maximum(panel.spend, 0).sum(axis=0)
    by_geo = np.where(past.any(axis=0), past, np.nanmean(panel.outcome, axis=0)[:, None])
    weights = np.where(path.any(axis=(0, 1)), path, by_geo)
    return weights / weights.sum(axis=(0, 1))


def _filled(weekly: Floats, known: np.ndarray) -> Floats:
    """A week that is not on file gets the mean of the nearest weeks that are."""
    weeks, filled = np.flatnonzero(known), weekly.copy()
    for week in np.flatnonzero(~known):
        filled[week] = weekly[weeks[np.argsort(abs(weeks - week))[:QUARTER]]].mean(axis=0)
    return filled


def _has_ended(spend: Floats) -> bool:
    """Whether the channel has now been dark for clearly longer than in any of its pauses."""
    active = np.flatnonzero(spend)
    if not len(active):
        return True
    longest_pause = np.diff(active).max(initial=1) - 1
    return bool(len(spend) - 1 - active[-1] >= min(1.25 * longest_pause + _SHORTEST_PAUSE, YEAR))


def _launch(spend: Floats) -> int | None:
    """The week in which the channel began, or came back out of season, if there is no year to compare since."""
    starts = [
        int(dark[-1]) + 1
        for dark in stretches(spend == 0)
        if len(dark) >= (QUARTER if dark[0] else _SHORTEST_PAUSE) and dark[-1] + 1 < len(spend)
    ]
    if not starts or len(spend) - starts[-1] >= YEAR + QUARTER:
        return None
    year_before = spend[max(starts[-1] - YEAR, 0) : max(min(len(spend) - YEAR + _SMOOTHING, starts[-1]), 0)]
    return None if year_before.any() else starts[-1]


def _has_season(weekly: Floats) -> bool:
    """Whether spend, in all or by channel, departs from its trend as it did a year before."""
    weekly = weekly[-3 * YEAR :]
    if len(weekly) < YEAR + QUARTER or not weekly.any():
        return False
    smooth = np.lib.stride_tricks.sliding_window_view(weekly, _SMOOTHING, axis=0).mean(axis=-1)
    weeks, total = np.arange(len(smooth)), smooth.sum(axis=1, keepdims=True)
    # Roots keep one large burst, or a larger budget, from deciding it.
    for series in (np.sqrt(total), np.sqrt(smooth)):
        left = series - np.polynomial.polynomial.polyval(weeks, np.polyfit(weeks, series, 1)[::-1]).T
        now, before = (part - part.mean(axis=0) for part in (left[YEAR:], left[:-YEAR]))
        spread = np.sqrt((now**2).sum() * (before**2).sum())
        by_chance = _SEASON_ERRORS * np.sqrt(_SMOOTHING / len(now))
        if spread > 1e-9 * total.sum() and (now * before).sum() > by_chance * spread:
            return True
    return False


def _last_year_at_todays_level(spend: Floats) -> Floats | None:
    """None where the channel has no season of its own to go by."""
    now, before = spend[YEAR:], spend[:-YEAR]
    # A channel that runs in a few bursts shows its level only over a whole year.
    for weeks in (2 * QUARTER, YEAR):
        if min(np.count_nonzero(each[-weeks:]) for each in (now, before)) >= _SMOOTHING:
            return spend[-YEAR:] * (latest_ratio(now, before, weeks) or now.sum() / before.sum())
    return spend[-YEAR:] if spend[-YEAR:].any() else None
