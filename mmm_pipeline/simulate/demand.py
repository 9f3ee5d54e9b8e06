"""What a business would sell with no media, and what its planners spend."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from ..panel import Floats
from .worlds import World

RAMP_WEEKS = 26  # simulated before the history, so that carryover is under way when it starts


@dataclass(frozen=True, eq=False)
class Demand:
    """In logs, by week."""

    known: Floats  # what the calendar, price and promotions explain, which planners know too
    trend: Floats
    hidden: Floats  # (week, driver)
    controls: Floats  # (week, price and promotion), as recorded


def wander(rng: Generator, shape: tuple[int, ...], memory: float) -> Floats:
    """Noise with an SD of one that keeps `memory` of itself from week to week."""
    series = rng.standard_normal(shape)
    for week in range(1, len(series)):
        series[week] = memory * series[week - 1] + np.sqrt(1 - memory**2) * series[week]
    return series


def draw_demand(rng: Generator, world: World, weeks: pd.DatetimeIndex) -> Demand:
    count, day = len(weeks), weeks.day_of_year.to_numpy()

    def bump(centre: float, days: float) -> Floats:
        return np.exp(-0.5 * (((day - centre + 182) % 365 - 182) / days) ** 2)

    season = rng.uniform(0.15, 0.35) * bump(rng.uniform(0, 365), 60) + rng.uniform(0.05, 0.25) * bump(340, 18)
    price = world.price_sd * wander(rng, (count,), 0.85)
    unrecorded = world.price_sd * wander(rng, (count,), 0.85)
    promotion = (rng.random(count) < 0.12).astype(float)
    paid = np.sqrt(world.price_seen) * price + np.sqrt(1 - world.price_seen) * unrecorded
    known = season - rng.uniform(1.0, 2.5) * paid + rng.uniform(0.08, 0.25) * promotion

    trend = rng.uniform(-0.05, 0.15) * np.arange(count) / 52 + 0.02 * wander(rng, (count,), 0.98)
    if world.regime_change:
        trend += rng.choice([-0.2, 0.2]) * (np.arange(count) >= RAMP_WEEKS + world.weeks // 2)
    drivers = [wander(rng, (count,), rng.uniform(0.4, 0.85)) for _ in range(world.hidden_drivers)]
    hidden = world.hidden_sd / np.sqrt(world.hidden_drivers) * np.transpose(drivers)
    return Demand(
        known - known.mean(), trend - trend.mean(), hidden, np.column_stack([np.exp(price), promotion])
    )


def draw_spend(rng: Generator, world: World, demand: Demand, local: Floats) -> Floats:
    """(week, geo, channel), with a mean of one. `local` is each geo's own hidden demand."""
    count = len(demand.known)
    budget = world.budget_sd * wander(rng, (count, 1), 0.6)
    channels = []
    for channel in range(world.channels):
        hidden = demand.hidden[:, channel % world.hidden_drivers] * np.sqrt(world.hidden_drivers)
        seen = (demand.known + hidden)[:, None] + local
        ahead = rng.uniform(0, 0.6)
        coming = (1 - ahead) * seen + ahead * np.roll(seen, -1, axis=0)
        memory = rng.uniform(0.2, 0.7)
        own = wander(rng, (count, 1), memory)
        if world.geos > 1:
            own = (own + wander(rng, local.shape, memory)) / np.sqrt(2)
        spend = np.exp(rng.uniform(*world.follow) * coming + rng.uniform(*world.own_sd) * own + budget)
        if rng.random() < world.flighted:
            spend *= _flights(rng, count)[:, None]
        channels.append(spend / spend.mean())
    return np.stack(channels, axis=-1)


def hidden_behind(rng: Generator, world: World, spend: Floats) -> Floats:
    """(week, 1): hidden demand that a given (week, geo, channel) spend history could have been following."""
    total = spend.sum(axis=1)
    logs = pd.DataFrame(np.log(np.where(total > 0, total, np.nan)))
    common = (logs - logs.rolling(27, center=True, min_periods=1).mean()).mean(axis=1).fillna(0).to_numpy()
    followed = 0.8 * common / max(common.std(), 1e-9) + 0.6 * wander(rng, common.shape, 0.6)
    return world.hidden_sd * followed[:, None]


def _flights(rng: Generator, count: int) -> Floats:
    lengths = np.column_stack([rng.integers(4, 9, count), rng.integers(2, 8, count)]).ravel()
    return np.repeat(np.tile([1.0, 0.0], count), lengths)[rng.integers(8) :][:count]
