"""How spend turns into sales."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ..panel import Floats
from .demand import RAMP_WEEKS
from .worlds import World

CURVES = ("exponential", "logarithmic", "power", "s-shaped")
JUMP_WEEKS_AGO = 45
FADE_WEEKS = 78


@dataclass(frozen=True, eq=False)
class Channel:
    echo: Floats  # the share of a week's advertising that acts in each later week
    curve: str
    bend: float
    usual: Floats  # (geo,): the spend of an active week
    strength: Floats  # (week, geo)

    def lift(self, spend: Floats) -> Floats:
        """(week, geo): the share by which the channel raises demand."""
        pressure = np.apply_along_axis(np.convolve, 0, spend / self.usual, self.echo)[: len(spend)]
        match self.curve:
            case "exponential":
                shape = -np.expm1(-pressure * (0.4 + 1.2 * self.bend))
            case "logarithmic":
                shape = np.log1p(pressure * (0.7 + 4 * self.bend))
            case "power":
                shape = pressure ** (0.85 - 0.4 * self.bend)
            case _:
                shape = -np.expm1(-((pressure * (0.8 + 0.5 * self.bend)) ** 2))
        return self.strength * shape


@dataclass(frozen=True, eq=False)
class Funnel:
    """One channel makes people look for the brand, and another is paid for each of those who do."""

    upper: int
    lower: int
    interest: Channel  # whose lift is the lower channel's spend that the upper one creates
    own: Floats  # (week, geo): the lower channel's spend without the upper one

    def demand(self, spend: Floats) -> Floats:
        """(week, geo): the most that the lower channel can spend."""
        return self.own + self.interest.lift(spend[..., self.upper])

    def set_off(self, changed: Floats, usual: Floats) -> Floats:
        """The spend that really runs, when the lower channel takes the same share of its demand as was asked."""
        run = changed.copy()
        run[..., self.lower] *= self.demand(changed) / self.demand(usual)
        return run


@dataclass(frozen=True, eq=False)
class Market:
    demand: Floats  # (week, geo): sales with no media
    reach: Floats  # (week, geo): the sales that a lift is a share of
    channels: tuple[Channel, ...]
    synergy: float

    def sales(self, spend: Floats) -> Floats:
        """(week, geo), without noise, from (week, geo, channel) spend."""
        lifts = np.array([channel.lift(spend[..., i]) for i, channel in enumerate(self.channels)])
        pairs = len(lifts) // 2 * 2
        together = self.synergy * np.sqrt(lifts[0:pairs:2] * lifts[1:pairs:2]).sum(axis=0)
        return self.demand + self.reach * (lifts.sum(axis=0) + together)

    def scaled_to(self, spend: Floats, contribution: Floats, weeks: slice) -> "Market":
        """The market in which each channel, on its own, adds `contribution` over those weeks."""
        channels = []
        for i, channel in enumerate(self.channels):
            unit = (self.reach * channel.lift(spend[..., i]))[weeks].sum()
            channels.append(replace(channel, strength=channel.strength * contribution[i] / unit))
        return replace(self, channels=tuple(channels))


def draw_funnel(
    rng: Generator, world: World, spend: Floats, geo_sizes: Floats, upper: int, lower: int
) -> Funnel:
    """The lower channel is always on, and spends as much in all as it did."""
    share, mean = rng.uniform(*world.funnel), spend[..., lower].mean(axis=0)
    interest = draw_channel(rng, replace(world, drift_sd=0.0), spend[..., upper], geo_sizes)
    strength = interest.strength * share * mean / interest.lift(spend[..., upper]).mean(axis=0)
    own = np.where(spend[..., lower] > 0, spend[..., lower], mean)
    return Funnel(
        upper, lower, replace(interest, strength=strength), own * (1 - share) * mean / own.mean(axis=0)
    )


def change_of(rng: Generator, world: World, weeks: int) -> Floats:
    """(week, 1): the factor on the largest channel's effect."""
    left = RAMP_WEEKS + world.weeks - np.arange(weeks)
    jumped = world.jump ** (rng.choice([-1.0, 1.0]) * (left <= JUMP_WEEKS_AGO))
    return (jumped / world.fade ** np.clip(1 - left / FADE_WEEKS, 0, 1))[:, None]


def draw_channel(rng: Generator, world: World, spend: Floats, geo_sizes: Floats) -> Channel:
    """A channel of arbitrary strength, whose curve bends around its (week, geo) `spend`."""
    weeks = len(spend)
    # A Weibull survival curve: after one week `retained` is left, and the tail is longer or shorter than geometric.
    retained, tail = rng.uniform(0.05, 0.7), rng.uniform(0.8, 1.3)
    echo = retained ** (np.arange(RAMP_WEEKS) ** tail)
    walk = world.drift_sd * np.cumsum(rng.standard_normal(weeks)) / np.sqrt(52)
    if world.regime_change:
        walk += rng.normal(0, 0.5) * (np.arange(weeks) >= RAMP_WEEKS + world.weeks // 2)
    strength = np.exp(walk)[:, None] * rng.uniform(0.6, 1.4, len(geo_sizes))
    per_size = spend / geo_sizes
    usual = per_size[per_size > 0].mean() * geo_sizes
    return Channel(echo / echo.sum(), str(rng.choice(CURVES)), rng.random(), usual, strength)
