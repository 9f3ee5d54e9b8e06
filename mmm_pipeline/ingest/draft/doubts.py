"""Where the figures speak against what a header suggests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from ...panel import Floats
from ...tables.vocabulary import mentions
from ..wording import amount, quoted
from .profile import Draft, Profile

_LEAST_DATES = 8
_LEAST_SHARE = 5e-4  # of revenue. Spend of 5% that is written in thousands comes to a tenth of this.


@dataclass(frozen=True, eq=False)
class Series:
    """A column that was drafted as money, by date and in whole units."""

    profile: Profile
    column: str
    by_date: pd.Series

    @classmethod
    def of(cls, profile: Profile, column: str, times: Floats | float = 1) -> "Series":
        return cls(
            profile, column, profile.by_date(profile.figures[column] * times * profile.unit(column).size)
        )

    def __str__(self) -> str:
        return f'"{self.column}" in {self.profile}'

    @property
    def a_week(self) -> float:
        days = self.by_date.index.to_numpy("M8[D]").astype(int)
        step = np.median(np.diff(days)) if len(days) > 1 else 7
        return float(7 * self.by_date.sum() / (np.ptp(days) + step))

    @property
    def by_week(self) -> pd.Series:
        return self.by_date.resample("W").sum()


def figure_questions(outcome: Series | None, is_revenue: bool, spend: Sequence[Series]) -> Iterator[str]:
    for series in filter(None, [outcome, *spend]):
        if _accumulates(series.by_date.to_numpy()):
            yield f"{series} only ever grows. Is it a running total? If so, export the figure for each date."
    for series in spend:
        if outcome and _in_proportion(series.by_week, outcome.by_week):
            yield f"{series} is a fixed share of the outcome. Is it media spend? If not, take it out of spend."
    for one, other in combinations(spend, 2):
        if one.profile is not other.profile and _agree(one.by_week, other.by_week):
            yield f"{one} and {other} give the same figures. Are they the same money? If so, keep one."
    yield from _size_questions(outcome if is_revenue else None, spend)


def _size_questions(revenue: Series | None, spend: Sequence[Series]) -> Iterator[str]:
    advice = "If it is in thousands, micros or another currency, set scale on its source."
    if revenue and revenue.a_week > 0 and spend:
        largest, total = max(spend, key=lambda series: series.a_week), sum(each.a_week for each in spend)
        if total > revenue.a_week:
            yield (
                f"Spend comes to {amount(total)} a week, most of all from {largest}, but {revenue} to only "
                f"{amount(revenue.a_week)}. Is that spend? {advice} If the outcome counts orders or units, "
                "set outcome_kind: count."
            )
            return
    by_file: dict[Profile, float] = {}
    for series in spend:
        by_file[series.profile] = by_file.get(series.profile, 0) + series.a_week
    for profile, size in by_file.items():
        beside = revenue.a_week if revenue else max(by_file.values())
        columns = quoted(series.column for series in spend if series.profile is profile)
        if 0 < size < _LEAST_SHARE * beside * (1 if revenue else 10) or (not revenue and size > 1e8):
            yield f"{columns} in {profile}: spend comes to {amount(size)} a week. Is that right? {advice}"


def _accumulates(values: Floats) -> bool:
    """A total to date falls only when it starts again, and then to a small part of what it was."""
    steps = np.diff(values)
    falls = steps < 0
    restarts = values[1:][falls] < 0.5 * values[:-1][falls]
    grows = len(steps) >= _LEAST_DATES and np.mean(steps > 0) > 0.4 and falls.mean() <= 0.05
    return bool(grows and restarts.all() and values.max() > 5 * values.min())


def correlation(one: Floats, other: Floats) -> float:
    """It is 0 where a column has too few values to say."""
    pair = np.nan_to_num([one, other])
    return float(np.corrcoef(pair)[0, 1]) if min(len(np.unique(each)) for each in pair) >= _LEAST_DATES else 0


def _shared(one: pd.Series, other: pd.Series) -> tuple[Floats, Floats]:
    one, other = one[one != 0].align(other[other != 0], join="inner")
    return one.to_numpy(), other.to_numpy()


def _agree(one: pd.Series, other: pd.Series) -> bool:
    first, second = _shared(one, other)
    return len(set(first)) >= 3 and bool(np.isclose(first, second, rtol=0.002).mean() > 0.7)


def _in_proportion(one: pd.Series, other: pd.Series) -> bool:
    first, second = _shared(one, other)
    if len(set(second)) < _LEAST_DATES:
        return False
    return bool(np.std(np.log(np.abs(first / second))) < 0.05 * np.std(np.log(np.abs(second))))


def date_questions(profile: Profile, source: Draft, others: Sequence[Profile]) -> Iterator[str]:
    """May settle `week_label` in the source, where a daily file shows which days its weeks cover."""
    if not profile.dates:
        return
    date, counts = profile.dates[0], [len(profile.table.cells[name].texts) for name in profile.dates]
    rivals = [name for name, count in zip(profile.dates, counts, strict=True) if 2 * count > counts[0]][1:]
    if rivals := [name for name in rivals if not _move_together(profile, date, name)]:
        yield f'{profile} has dates in "{date}" and {quoted(rivals)}. Which says when? Set date to it.'
    weekdays = set(pd.DatetimeIndex(profile.day).day_name())
    is_open = weekdays in ({"Saturday"}, {"Sunday"}) and not source["week_label"]
    daily = [other.day for other in others if len(set(other.day.view(np.int64) % 7)) > 4]
    if not is_open or not daily or mentions("start|starts|starting|begin|beginning|commencing|w c|wc", date):
        return
    first, last, six = profile.day.min(), profile.day.max(), np.timedelta64(6, "D")
    if any((days.min(), days.max()) == (first - six, last) for days in daily):
        source["week_label"] = "end"
    elif not any((days.min(), days.max()) == (first, last + six) for days in daily):
        yield (
            f"The weeks in {profile} are dated on {weekdays.pop()}s. Is that their last day? If so, set "
            "week_label: end on its sources."
        )


def _move_together(profile: Profile, one: str, other: str) -> bool:
    """True of a period's first and last day, where each date has one partner."""
    pairs = set(zip(profile.table.cells[one].codes, profile.table.cells[other].codes, strict=True))
    return len(pairs) <= 1.1 * len(profile.table.cells[one].texts) + 1
