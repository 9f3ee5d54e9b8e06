"""All that a plan takes as given: its dates, the spend around it, media prices and the controls."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...config.plan import ALWAYS, PlanSettings
from ...errors import InputError, problem_at, suggest
from ...panel import Floats, Panel
from ..periods import in_period, weeks_of
from .baseline import coming_spend
from .dates import Dates


@dataclass(frozen=True, eq=False)
class Outlook:
    """Arrays start in the week after the data, and go on until the plan's carryover has run out.

    spend: (week, geo, channel), the current plan, with usual spend before and after it.
    prices: (week, 1, channel), the cost of exposure against today's.
    known: (week, geo, control), the values that the user gave, and NaN elsewhere.
    """

    panel: Panel
    dates: Dates
    spend: Floats
    prices: Floats
    known: Floats
    key: str

    @classmethod
    def of(cls, panel: Panel, settings: PlanSettings, carryover_weeks: int = 0) -> Self:
        if problems := list(_name_problems(panel, settings)):
            raise InputError(*problems)
        dates = Dates.of(panel, settings)
        weeks = dates.stop + carryover_weeks
        spend = coming_spend(panel, settings, dates, weeks)
        prices, known = _prices(panel, settings, dates, weeks), _known(panel, settings, dates, weeks)
        return cls(panel, dates, spend, prices, known, outlook_key(settings))

    @property
    def current(self) -> Floats:
        """(week, geo, channel): the current plan."""
        return self.spend[self.dates.left]

    def bought(self, path: Floats) -> Floats:
        """(week, geo, channel): all coming spend with `path` as the plan, in money at today's prices."""
        spend = self.spend.copy()
        spend[self.dates.left] = path
        return spend / self.prices


def outlook_key(settings: PlanSettings) -> str:
    """Settings that have the same key have the same outlook."""
    return settings.model_dump_json(include={"start", "end", "weeks", "baseline", "prices", "future"})


def _prices(panel: Panel, settings: PlanSettings, dates: Dates, weeks: int) -> Floats:
    """Where periods overlap, the shorter one prevails."""
    prices, coming = np.ones((weeks, 1, len(panel.channels))), dates.coming(weeks)
    for name, own in settings.prices.items():
        channel = prices[:, 0, panel.channels.index(name)]
        channel[:] = own.get(ALWAYS, 1.0)
        periods = [period for period in own if period != ALWAYS]
        for period in sorted(periods, key=lambda each: -len(weeks_of(each, dates.origin))):
            channel[in_period(coming, period)] = own[period]
    return prices


def _known(panel: Panel, settings: PlanSettings, dates: Dates, weeks: int) -> Floats:
    if isinstance(settings.future, str):
        raise ValueError(
            "the file of future values has not been read; pass the settings from with_plan_inputs"
        )
    known, origin = np.full((weeks, len(panel.geos), len(panel.controls)), np.nan), dates.origin.date()
    for row in sorted(settings.future or (), key=lambda row: row.geo is not None):
        if 0 <= (week := (row.week - origin).days // 7) < weeks:
            geos = slice(None) if row.geo is None else panel.geos.index(row.geo)
            known[week, geos, panel.controls.index(row.control)] = row.value
    return known


def _name_problems(panel: Panel, settings: PlanSettings) -> Iterator[str]:
    for name in settings.prices:
        if name not in panel.paid:
            yield problem_at(("prices", name), f'"{name}" is not a paid channel. {suggest(name, panel.paid)}')
    rows = settings.future if isinstance(settings.future, tuple) else ()
    for name in {row.control for row in rows} - set(panel.controls):
        yield problem_at(("future",), f'"{name}" is not a control. {suggest(name, panel.controls)}')
    for geo in {row.geo for row in rows if row.geo is not None} - set(panel.geos):
        yield problem_at(("future",), f'"{geo}" is not a geo of the data. {suggest(geo, panel.geos)}')
