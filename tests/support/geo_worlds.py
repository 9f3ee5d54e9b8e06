"""Simulated sales by geo, for grading readouts. None of these worlds is the readout's own error model."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter


@dataclass(frozen=True)
class World:
    periods_a_week: int
    history_weeks: int
    persistence: float
    drift: float
    uneven_season: float


WORLDS = {
    "daily, independent noise": World(7, 12, 0.0, 0.0, 0.0),
    "daily, persistent noise": World(7, 26, 0.7, 0.0, 0.0),
    "daily, drifting geos": World(7, 52, 0.3, 0.008, 0.1),
    "weekly, persistent noise": World(1, 104, 0.5, 0.0, 0.1),
    "weekly, drifting geos": World(1, 104, 0.2, 0.008, 0.2),
}


def geo_sales(rng, world, geos, weeks):
    """(period, geo): unequal sizes, a season, weekdays, shared shocks and each geo's own noise."""
    periods = weeks * world.periods_a_week
    week = np.arange(periods)[:, None] / world.periods_a_week
    size = rng.lognormal(8, 0.7, geos)
    season = 0.2 * np.sin(2 * np.pi * (week / 52 + rng.random())) * rng.normal(1, world.uneven_season, geos)
    weekdays = 0.15 * np.cos(2 * np.pi * week) * rng.normal(1, 0.2, geos)
    shared = 0.05 * _ar1(rng, 0.6, (periods, 1))
    own = 0.06 * _ar1(rng, world.persistence, (periods, geos))
    drift = world.drift * rng.normal(size=(periods, geos)).cumsum(axis=0) / np.sqrt(world.periods_a_week)
    return size * np.exp(season + weekdays + shared + own + drift)


def _ar1(rng, persistence, shape):
    shocks = rng.normal(size=shape)
    shocks[1:] *= np.sqrt(1 - persistence**2)
    return lfilter([1], [1, -persistence], shocks, axis=0)
