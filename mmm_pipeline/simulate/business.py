"""A simulated business: what a model may see, the truth, and the tests that can be run on it."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.random import Generator

from ..anchors import Anchor
from ..panel import NATIONAL, Floats, Panel
from .demand import RAMP_WEEKS, draw_demand, draw_spend, hidden_behind, wander
from .market import Funnel, Market, change_of, draw_channel, draw_funnel
from .worlds import WORLDS, World

PLAN_WEEKS = 13
AHEAD_WEEKS = PLAN_WEEKS + RAMP_WEEKS
RECORDING_NOISE = 0.05
TEST_NOISE = 0.15
NAMES = ("affiliates", "display", "radio", "search", "social", "tv", "video")


@dataclass(frozen=True, eq=False)
class Business:
    """`panel` is all that a model may see. `spend` is the true spend, from before the panel to after it."""

    world: World
    seed: tuple[int, ...]
    panel: Panel
    margin: float
    market: Market
    spend: Floats
    funnel: Funnel | None = None

    @property
    def history(self) -> slice:
        return slice(RAMP_WEEKS, RAMP_WEEKS + len(self.panel.weeks))

    @cached_property
    def geo_contribution(self) -> Floats:
        """(geo, channel): the sales in the panel's weeks that would be lost without the channel."""
        without = [self.market.sales(self.spend * keep) for keep in 1 - np.eye(self.spend.shape[-1])]
        return (self.market.sales(self.spend) - without)[:, self.history].sum(axis=1).T

    @property
    def roas(self) -> Floats:
        return self.geo_contribution.sum(axis=0) / self.spend[self.history].sum(axis=(0, 1))

    @property
    def total_roas(self) -> Floats:
        """With what each channel causes through another."""
        return self._roas_in(self.history, through_others=True)

    @property
    def latest_roas(self) -> Floats:
        """In the latest quarter. It is NaN for a channel that was dark."""
        return self._roas_in(slice(self.history.stop - PLAN_WEEKS, self.history.stop), through_others=False)

    @property
    def current_plan(self) -> Floats:
        """(week, geo, channel): the latest quarter's spend, as recorded."""
        return self.panel.spend[-PLAN_WEEKS:]

    def gain(self, multiples: Floats) -> float:
        """The true extra sales from running each channel at a multiple of the current plan next quarter."""
        return self._sales_under(self.current_plan * multiples, self.current_plan) - self._sales_as_planned

    def gain_of(self, planned: Floats, current: Floats) -> float:
        """The true extra sales from one (week, geo, channel) calendar of next quarter, over another."""
        return self._sales_under(planned, current) - self._sales_under(current, current)

    def tests(self, count: int) -> tuple[Anchor, ...]:
        """A test of each of the largest channels that has run for long enough to have one read."""
        spend = self.panel.spend.sum(axis=1)
        testable = spend[: len(spend) - self.world.cooldown_weeks].any(axis=0)
        largest = [i for i in np.argsort(-spend.sum(axis=0)) if testable[i]]
        return tuple(self.test(self.panel.channels[i]) for i in largest[:count])

    def test(
        self, channel: str, *, first_week: int | None = None, low: float = 0.0, high: float = 1.0
    ) -> Anchor:
        """A noisy experiment that the recorded spend does not show. By default, a holdout in the last 18 months."""
        world, weeks, index = self.world, self.panel.weeks, self.panel.channels.index(channel)
        rng = np.random.default_rng([*self.seed, index, 0 if first_week is None else first_week + 1])
        read = world.test_weeks + world.cooldown_weeks
        if first_week is None:
            active = self.panel.spend[..., index].sum(axis=1) > 0
            on_air = np.convolve(active, np.ones(world.test_weeks), "valid")[: len(weeks) - read + 1]
            best = np.flatnonzero(on_air == on_air.max())
            first_week = int(rng.choice(best[best >= min(len(weeks) - 78, best[-1])]))
        start = RAMP_WEEKS + first_week
        arms = np.array([self.spend, self.spend])
        arms[:, start : start + world.test_weeks, :, index] *= np.array([high, low])[:, None, None]
        money = float((arms[0] - arms[1]).sum())
        arms = np.array([self._set_off(arm) for arm in arms])
        lift = float((self.market.sales(arms[0]) - self.market.sales(arms[1]))[start : start + read].sum())
        day = weeks[first_week].date()
        return Anchor(
            id=f"{channel}_{day:%Y_%m_%d}",
            channels=(channel,),
            metric="lift",
            estimate=lift * (1 + TEST_NOISE * rng.standard_normal()),
            se=lift * TEST_NOISE,
            start=day,
            end=day + timedelta(weeks=world.test_weeks, days=-1),
            read_until=day + timedelta(weeks=read, days=-1),
            spend_low=low,
            spend_high=high,
            spend=money,
        )

    @cached_property
    def _sales_as_planned(self) -> float:
        return self._sales_under(self.current_plan, self.current_plan)

    def _sales_under(self, planned: Floats, current: Floats) -> float:
        spend, start = self.spend.copy(), self.history.stop
        spend[start : start + PLAN_WEEKS] = planned
        if funnel := self.funnel:
            # The current plan takes all the demand that there is. Money for more than that buys nothing.
            usual = self.spend.copy()
            usual[start : start + PLAN_WEEKS] = current
            most = usual[..., funnel.lower] * funnel.demand(spend) / funnel.demand(usual)
            spend[..., funnel.lower] = np.minimum(spend[..., funnel.lower], most)
        return float(self.market.sales(spend)[start:].sum())

    def _set_off(self, spend: Floats) -> Floats:
        return self.funnel.set_off(spend, self.spend) if self.funnel else spend

    def _roas_in(self, weeks: slice, through_others: bool) -> Floats:
        without = [self.spend * keep for keep in 1 - np.eye(self.spend.shape[-1])]
        sales = [self.market.sales(self._set_off(each) if through_others else each) for each in without]
        spend = self.spend[weeks].sum(axis=(0, 1))
        lost = (self.market.sales(self.spend) - sales)[:, weeks].sum(axis=(1, 2))
        return lost / np.where(spend > 0, spend, np.nan)


def simulate(world: str | World, seed: int, *, spend_of: Panel | None = None) -> Business:
    """One business. With `spend_of`, it has that panel's weeks and paid spend, and simulated sales."""
    world = WORLDS[world] if isinstance(world, str) else world
    key = (crc32(world.about.encode()), seed)
    rng = np.random.default_rng(key)
    if spend_of is None:
        names = [
            NAMES[i] if world.channels <= len(NAMES) else f"channel_{i:02d}" for i in range(world.channels)
        ]
        geos = [f"geo_{i:02d}" for i in range(world.geos)] if world.geos > 1 else [NATIONAL]
        first = pd.Timestamp("2023-01-02")
    else:
        names = [
            name for name in spend_of.paid if spend_of.spend[..., spend_of.channels.index(name)].max() > 0
        ]
        geos, first = list(spend_of.geos), spend_of.weeks[0]
        world = replace(world, weeks=len(spend_of.weeks), channels=len(names), geos=len(geos))
    weeks = pd.date_range(
        first - timedelta(weeks=RAMP_WEEKS), periods=RAMP_WEEKS + world.weeks + AHEAD_WEEKS, freq="7D"
    )
    history = slice(RAMP_WEEKS, RAMP_WEEKS + world.weeks)

    demand = draw_demand(rng, world, weeks)
    local = 0.5 * world.hidden_sd * wander(rng, (len(weeks), world.geos), 0.7) * (world.geos > 1)
    if spend_of is None:
        sizes = rng.lognormal(0, 0.7, world.geos)
        budgets = 20_000 * rng.lognormal(0, world.size_sd, world.channels)
        spend = draw_spend(rng, world, demand, local) * budgets * (sizes / sizes.sum())[:, None]
    else:
        own = np.maximum(spend_of.spend[..., [spend_of.channels.index(name) for name in names]], 0)
        sizes = np.nanmean(spend_of.outcome, axis=0)
        spend = np.pad(own, [(RAMP_WEEKS, AHEAD_WEEKS), (0, 0), (0, 0)], mode="symmetric")
        demand = replace(demand, hidden=hidden_behind(rng, world, spend))
    largest, *others = np.argsort(-spend[history].sum(axis=(0, 1))).tolist()
    funnel = draw_funnel(rng, world, spend, sizes, largest, others[0]) if world.funnel[1] and others else None
    if funnel:
        spend[..., funnel.lower] = funnel.demand(spend)
    # After the history, spend goes on at the last quarter's mean.
    spend[history.stop :] = spend[history][-PLAN_WEEKS:].mean(axis=0)

    margin = rng.uniform(0.1, 0.8)
    contribution = _draw_payback(rng, world) / margin * spend[history].sum(axis=(0, 1))
    if world.weekly_orders:
        contribution *= world.weekly_orders * world.weeks * np.mean(world.media_share) / contribution.sum()
    base = np.exp((demand.known + demand.trend + demand.hidden.sum(axis=1))[:, None] + local) * sizes
    media_share = rng.uniform(*world.media_share)
    base *= contribution.sum() * (1 - media_share) / media_share / base[history].sum()
    channels = [draw_channel(rng, world, spend[..., i], sizes) for i in range(world.channels)]
    if world.jump != 1 or world.fade != 1:
        changed = channels[largest].strength * change_of(rng, world, len(weeks))
        channels[largest] = replace(channels[largest], strength=changed)
    reach = np.broadcast_to(base.mean(axis=0), base.shape) if world.additive else base
    market = Market(base, reach, tuple(channels), world.synergy).scaled_to(spend, contribution, history)

    def recorded(values: Floats, noise: float = RECORDING_NOISE) -> Floats:
        return values[history] * np.exp(noise * rng.standard_normal(values[history].shape) - noise**2 / 2)

    sales = recorded(market.sales(spend), world.noise)
    if world.weekly_orders:
        sales = rng.poisson(sales).astype(float)
    if world.odd_weeks:
        odd = rng.choice(world.weeks, world.odd_weeks, replace=False)
        sales[odd] *= rng.choice([0.5, 2.0], (world.odd_weeks, 1))
    if world.commission and spend_of is None:
        spend[history, :, -1] = world.commission * sales
    panel = Panel(
        weeks=weeks[history],
        channels=tuple(names),
        outcome=sales,
        spend=recorded(spend) if spend_of is None else spend[history],
        geos=tuple(geos),
        controls=("price", "promotion"),
        control_values=np.repeat(demand.controls[history, None], world.geos, axis=1),
    )
    return Business(world, key, panel, margin, market, spend, funnel)


def _draw_payback(rng: Generator, world: World) -> Floats:
    low, high = np.log(world.payback)
    if world.spread_payback:
        return np.exp(rng.permutation(np.linspace(low, high, world.channels)))
    payback = np.exp(rng.uniform(low, high, world.channels))
    payback[0] *= world.dominance
    payback[world.channels - world.useless - bool(world.commission) :] *= 0.01
    return payback
