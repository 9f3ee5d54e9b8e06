"""The best test of several channels that the project's rules allow, with what it would cost and earn."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ...config.experiments import ExperimentSettings
from ...ledger import GeoDesign
from ...panel import Floats
from ..learning import Results, Stakes
from .assignment import assign_arms, level_multiples
from .choice import Rehearsal, Search
from .market import AssumedMarket, GeoMarket
from .weeks import Mask

CHANNEL_COLUMNS = {
    "channel": "str",
    **dict.fromkeys(["spend_low", "spend_high", "usual_spend", "cost"], "float64"),
    **dict.fromkeys(["expected_roas", "se_roas", "marginal_narrowing"], "float64"),
    "note": "str",
}

_SHORTEST_WEEKS = 4


@dataclass(frozen=True, eq=False)
class Brief:
    """What is asked for. `running` are under another test, and `channels`, if any, are the ones to test."""

    stakes: Stakes
    market: GeoMarket | AssumedMarket
    rules: ExperimentSettings
    start: date
    running: Collection[str] = ()
    channels: Collection[str] = ()
    weeks: int | None = None

    @property
    def lengths(self) -> list[int]:
        longest = self.rules.max_weeks
        shortest = min(_SHORTEST_WEEKS, longest)
        return [self.weeks] if self.weeks else sorted({shortest, (shortest + longest) // 2, longest})

    @cached_property
    def _longest(self) -> Floats:
        return self.stakes.usual(self.start, self.lengths[-1])

    def usual(self, weeks: int) -> Floats:
        """(week, geo, channel): the spend of the test's weeks, were there no test."""
        return self._longest[:weeks]

    def barred(self, weeks: int) -> list[str]:
        """For each of the panel's channels, why it cannot be in a test of this length, or else no text."""
        panel, spend = self.stakes.fit.panel, self.usual(weeks).sum(axis=(0, 1)) * self.market.share
        reasons = {
            "It has no spend.": lambda name: name in panel.organic,
            "It cannot be split by geo.": lambda name: name in self.rules.not_by_geo,
            "It was not asked for.": lambda name: self.channels and name not in self.channels,
            "Another test of it is under way.": lambda name: name in self.running,
            "The current plan spends nothing on it there and then.": lambda name: (
                not spend[panel.channels.index(name)] > 0
            ),
        }
        return [next((text for text, holds in reasons.items() if holds(name)), "") for name in panel.channels]


@dataclass(frozen=True, eq=False)
class Proposal:
    """Arrays follow the panel's channels. One that is not tested has a `swings` of 0, and arms of 1."""

    brief: Brief
    rehearsal: Rehearsal
    swings: Floats

    @property
    def tested(self) -> Mask:
        return self.swings > 0

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(np.array(self.brief.stakes.fit.panel.channels)[self.tested].tolist())

    @property
    def read_weeks(self) -> int:
        return self.rehearsal.weeks + self.rehearsal.cooldown

    @cached_property
    def design(self) -> GeoDesign:
        """Only for a `GeoMarket`."""
        start, (low, high) = self.brief.start, self._multiples
        end, read_until = (
            start + timedelta(weeks=n, days=-1) for n in (self.rehearsal.weeks, self.read_weeks)
        )
        multiples = np.where(self._arms > 0, high[self.tested], low[self.tested])
        return GeoDesign(
            self._geo_market.baseline.weeks.geos, self.channels, start, end, read_until, multiples
        )

    @cached_property
    def budgets(self) -> Floats:
        """(week, geo, channel): the usual spend of the design's geos and channels."""
        return (self.rehearsal.usual[:, None] * self._geo_market.spend_shares)[..., self.tested]

    @cached_property
    def costs(self) -> Floats:
        return np.array(list(map(self.brief.stakes.cost, self.rehearsal.lost_outcome(*self._multiples))))

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    @cached_property
    def gain(self) -> float:
        return self.brief.stakes.gain(self.brief.stakes.choices.gain_from(self._results))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each paid channel. `se_roas` is the error that its anchor is expected to have."""
        fit, (low, high) = self.brief.stakes.fit, self._multiples
        usual = self.rehearsal.usual.sum(axis=0) * self.rehearsal.share
        between = np.where(self.tested, (high - low) * usual, np.nan)
        columns = {
            "channel": fit.panel.channels,
            "spend_low": low,
            "spend_high": high,
            "usual_spend": usual,
            "cost": self.costs,
            "expected_roas": np.median(self.rehearsal.lift(low, high), axis=0) / between,
            "se_roas": self._se / between,
            "marginal_narrowing": self._results.narrowing(fit.marginal_roas),
            "note": self._notes(),
        }
        table = pd.DataFrame(columns).astype(CHANNEL_COLUMNS)
        return table[table["channel"].isin(fit.panel.paid)].reset_index(drop=True)

    def _notes(self) -> list[str]:
        market, limit = self.brief.market, self.brief.rules.max_cost
        if isinstance(market, GeoMarket) and self.tested.sum() == market.capacity:
            otherwise = (
                f"{market.used.sum()} geos can test at most {market.capacity} of the channels, and the others' "
                "answers are worth more."
            )
        else:
            otherwise = "Its answer is not worth its cost" + ", within the limit on that" * bool(limit) + "."
        barred = self.brief.barred(self.rehearsal.weeks)
        return [
            "" if tested else reason or otherwise for tested, reason in zip(self.tested, barred, strict=True)
        ]

    @property
    def _geo_market(self) -> GeoMarket:
        assert isinstance(self.brief.market, GeoMarket)
        return self.brief.market

    @cached_property
    def _arms(self) -> Floats:
        """The start seeds the draw, so the same request gets the same design, and the next quarter another."""
        market, rng = self._geo_market, np.random.default_rng(self.brief.start.toordinal())
        spend = market.spend_shares[:, self.tested]
        return assign_arms(market.baseline, market.weight(self.read_weeks), spend, rng)

    @cached_property
    def _multiples(self) -> tuple[Floats, Floats]:
        low, high = 1 - self.swings, 1 + self.swings
        if isinstance(self.brief.market, GeoMarket):
            spend = self.brief.market.spend_shares[:, self.tested]
            low[self.tested], high[self.tested] = level_multiples(self._arms, spend, self.swings[self.tested])
        return low, high

    @cached_property
    def _se(self) -> Floats:
        market = self.brief.market
        se = market.se(self.read_weeks, int(self.tested.sum()))
        if isinstance(market, GeoMarket):
            se[self.tested] = market.se_of(self.read_weeks, self._arms, self.tested)
        return se

    @cached_property
    def _results(self) -> Results:
        return Results(self.rehearsal.lift(*self._multiples) / self._se)


def propose(brief: Brief) -> Proposal | None:
    """Return None if no channel can be tested.

    Where no test would pay, it is the best one that takes in all the channels that it can.
    """
    rehearsals = []
    for weeks in brief.lengths:
        if (eligible := np.array(brief.barred(weeks)) == "").any():
            usual, widest = brief.usual(weeks), brief.rules.max_swing
            rehearsals.append(
                (
                    Rehearsal.of(brief.stakes, brief.start, usual, brief.market.share, widest, eligible),
                    eligible,
                )
            )
    if not rehearsals:
        return None
    best = _best(brief, rehearsals, take_all=bool(brief.channels))
    return best if best.tested.any() else _best(brief, rehearsals, take_all=True)


def _best(brief: Brief, rehearsals: list[tuple[Rehearsal, Mask]], take_all: bool) -> Proposal:
    market, found = brief.market, []
    for rehearsal, eligible in rehearsals:
        se = partial(market.se, rehearsal.weeks + rehearsal.cooldown)
        limits = (eligible, eligible & take_all, market.capacity)
        swings, score = Search(brief.stakes, rehearsal, se, *limits).best()
        found.append((score, Proposal(brief, rehearsal, swings)))
    return max(found, key=lambda each: each[0])[1]
