"""The weeks of a plan, and what is left of its settings once some of them have passed."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ...config.plan import MAX_WEEKS, PlanSettings
from ...errors import InputError, problem_at
from ...panel import Floats, Panel
from ..periods import in_period, weeks_of


@dataclass(frozen=True)
class Dates:
    """Weeks are counted from `origin`, the first after the data. `first` is negative for a plan under way."""

    origin: pd.Timestamp
    first: int
    stop: int

    @classmethod
    def of(cls, panel: Panel, settings: PlanSettings) -> Self:
        """The start and the end are rounded to whole weeks of the data."""
        origin = panel.weeks[-1] + pd.Timedelta(weeks=1)

        def nearest(day: date, extra_days: int = 0) -> int:
            return round(((day - origin.date()).days + extra_days) / 7)

        first = nearest(settings.start) if settings.start else 0
        stop = (
            max(nearest(settings.end, 1), first + bool(settings.start))
            if settings.end
            else first + settings.weeks
        )
        field = ("end",) if settings.end and first >= -len(panel.weeks) else ("start",)
        if stop <= 0:
            words = (
                f"the plan ended on {(origin + pd.Timedelta(weeks=stop, days=-1)).date()}, and the data reach "
                f"{panel.last_day}. Set the next dates, or remove them to plan the weeks after the data."
            )
            raise InputError(problem_at(field, words))
        if stop > MAX_WEEKS or stop - first > MAX_WEEKS or first < -len(panel.weeks):
            words = (
                f"a plan has at most {MAX_WEEKS} weeks, between {panel.first_day}, when the data start, and "
                f"{(origin + pd.Timedelta(weeks=MAX_WEEKS, days=-1)).date()}."
            )
            raise InputError(problem_at(field, words))
        return cls(origin, first, stop)

    @property
    def passed(self) -> int:
        """How many of the plan's weeks are in the data."""
        return max(-self.first, 0)

    @property
    def left(self) -> slice:
        """The weeks that are still to be planned, among the coming ones."""
        return slice(max(self.first, 0), self.stop)

    @cached_property
    def weeks(self) -> pd.DatetimeIndex:
        """Those that are left."""
        return self.coming(self.stop)[self.left]

    @cached_property
    def whole(self) -> pd.DatetimeIndex:
        return pd.date_range(end=self.weeks[-1], periods=self.stop - self.first, freq="7D")

    @property
    def last_day(self) -> pd.Timestamp:
        return self.weeks[-1] + pd.Timedelta(days=6)

    def coming(self, weeks: int) -> pd.DatetimeIndex:
        return pd.date_range(self.origin, periods=weeks, freq="7D")

    def so_far(self, values: Floats) -> Floats:
        """The plan's past weeks of one of the panel's arrays."""
        return values[len(values) - self.passed :]

    def due(self, period: str, amount: float, panel: Panel, spend: Floats) -> float:
        """The plan's part of a period's amount: less the (week,) `spend` so far, and pro rata by week."""
        ahead = (weeks_of(period, self.origin) >= self.origin).sum()
        unspent = max(amount - spend[in_period(panel.weeks, period)].sum(), 0.0)
        return float(unspent * in_period(self.weeks, period).sum() / max(ahead, 1))


def less_spent(settings: PlanSettings, panel: Panel, dates: Dates) -> PlanSettings:
    """The settings with their budget, floors, caps and locks lowered by what the plan's past weeks have spent."""
    if not dates.passed:
        return settings
    spent = dates.so_far(panel.spend).sum(axis=0)

    def lowered(
        limits: object, keys: str, channels: tuple[str, ...], geos: tuple[str, ...]
    ) -> dict[str, float]:
        within = np.outer(
            np.isin(panel.geos, geos or panel.geos), np.isin(panel.channels, channels or panel.channels)
        )
        amounts = {key: getattr(limits, key) for key in keys.split()}
        gone = float(spent[within].sum())
        return {key: max(own - gone, 0.0) for key, own in amounts.items() if isinstance(own, int | float)}

    channels = {
        name: own.model_copy(update=lowered(own, "floor cap lock", (name,), ()))
        for name, own in settings.channels.items()
    }
    groups = {
        name: own.model_copy(update=lowered(own, "floor cap", own.channels, own.geos))
        for name, own in settings.groups.items()
    }
    return settings.model_copy(
        update=lowered(settings, "budget", (), ()) | {"channels": channels, "groups": groups}
    )
