"""The `model` section."""

import re
from datetime import date
from graphlib import CycleError, TopologicalSorter
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..errors import suggest
from .base import Section

_NUMBER = r"([+-]?\d*\.?\d+(?:e[+-]?\d+)?)"
_RANGE = re.compile(rf"\s*{_NUMBER}\s*%\s+between\s+{_NUMBER}\s+and\s+{_NUMBER}\s*", re.IGNORECASE)


class PriorSetting(Section):
    """A plain range, a fixed value, or a distribution in the dictionary form of PyMC-Marketing's `Prior`."""

    between: tuple[float, float] | None = None
    mass: float = Field(0.9, gt=0, lt=1)
    distribution: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _is_one_prior(self) -> Self:
        if (self.between is None) == (self.distribution is None):
            raise ValueError('write a range such as "90% between 1 and 4", a number, or a distribution')
        if self.between and not (0 < self.between[0] <= self.between[1] or self.between == (0, 0)):
            raise ValueError("the range must be above zero, with its lower end first")
        return self


def _read_prior(value: object) -> object:
    if isinstance(value, int | float):
        return {"between": (value, value)}
    if isinstance(value, str):
        if not (match := _RANGE.fullmatch(value)):
            raise ValueError('write a range such as "90% between 1 and 4"')
        percent, low, high = map(float, match.groups())
        return {"between": (low, high), "mass": percent / 100}
    if isinstance(value, dict) and (isinstance(value.get("distribution"), str) or "dist" in value):
        return {"distribution": value}
    return value


type Prior = Annotated[PriorSetting, BeforeValidator(_read_prior)]


class ChannelPriors(Section):
    roas: Prior | None = None
    carryover: Prior | None = None
    delay: Prior | None = None
    half_saturation: Prior | None = None
    slope: Prior | None = None
    s_shape: Prior | None = None
    drift: Prior | None = None
    jump: Prior | None = None
    frequency_power: Prior | None = None
    geo_spread: Prior | None = None


class Priors(ChannelPriors):
    demand_power: Prior | None = None
    noise: Prior | None = None
    trend: Prior | None = None
    trend_memory: Prior | None = None
    slow_trend: Prior | None = None
    season: Prior | None = None
    controls: Prior | None = None
    shared_bias: Prior | None = None
    channel_bias: Prior | None = None


class NormalRange(Section):
    """A normal prior, by a range that may reach below zero."""

    between: tuple[float, float]
    mass: float = Field(0.9, gt=0, lt=1)

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.between[0] > self.between[1]:
            raise ValueError("the range must have its lower end first")
        return self

    @property
    def mean_and_sd(self) -> tuple[float, float]:
        low, high = self.between
        return (low + high) / 2, (high - low) / 2 / NormalDist().inv_cdf((1 + self.mass) / 2)


class ControlPrior(Section):
    """The share by which the outcome changes: for each unit of the control, or for each such share of it."""

    effect: Annotated[NormalRange, BeforeValidator(_read_prior)] | None = None
    elasticity: Annotated[NormalRange, BeforeValidator(_read_prior)] | None = None

    @model_validator(mode="after")
    def _is_one_prior(self) -> Self:
        if (self.effect is None) == (self.elasticity is None):
            raise ValueError("give either `effect` or `elasticity`")
        return self

    @property
    def stated(self) -> NormalRange:
        return cast(NormalRange, self.effect or self.elasticity)


def _curve(*short_names: str) -> AfterValidator:
    """A class's name has a capital. The model checks that there is such a class, which takes PyMC's import."""

    def checked(name: str) -> str:
        if name not in short_names and name == name.lower():
            raise ValueError(
                f'"{name}" is unknown. {suggest(name, short_names)} Or name a class of PyMC-Marketing'
            )
        return name

    return AfterValidator(checked)


type Carryover = Annotated[str, _curve("geometric", "delayed")]
type Saturation = Annotated[str, _curve("flexible", "michaelis_menten", "s_shaped", "hill", "logistic")]
type Calibration = Literal["likelihood", "prior", "window_prior"]
type MaxLag = Annotated[int, Field(ge=0, le=52)]


class ChannelSettings(Section):
    """One channel's departures from the `model` section."""

    carryover: Carryover | None = None
    saturation: Saturation | None = None
    max_lag: MaxLag | None = None
    calibration: Calibration | None = None
    follows_outcome: bool | None = None
    drifts: bool | None = None
    changes: tuple[date, ...] = Field((), max_length=50)
    driven_by: tuple[str, ...] = ()
    priors: ChannelPriors = ChannelPriors()


class SamplerSettings(Section):
    chains: int = Field(2, ge=2, le=64)
    draws: int = Field(1000, ge=50, le=100_000)
    tune: int = Field(250, ge=50, le=100_000)
    target_accept: float = Field(0.8, gt=0.5, lt=1)
    seed: int = Field(0, ge=0, lt=2**32)
    retries: int = Field(2, ge=0, le=4)


class ValidationSettings(Section):
    origins: int = Field(3, ge=0, le=52)
    horizon: int = Field(8, ge=1, le=52)
    specifications: bool = True


class ModelSettings(Section):
    form: Literal["blend", "additive", "multiplicative"] = "blend"
    bias_terms: bool = True
    carryover: Carryover = "geometric"
    saturation: Saturation = "flexible"
    max_lag: MaxLag = 12
    calibration: Calibration = "likelihood"
    ageing: float = Field(0.1, ge=0, le=10)
    season_order: int = Field(3, ge=0, le=26)
    holidays: str | None = None
    events: dict[str, tuple[date, ...]] = Field(default_factory=dict)
    control_signs: dict[str, Literal["positive", "negative"]] = Field(default_factory=dict)
    controls: dict[str, ControlPrior] = Field(default_factory=dict)
    terms: tuple[str, ...] = ()
    priors: Priors = Priors()
    channels: dict[str, ChannelSettings] = Field(default_factory=dict)
    sampler: SamplerSettings = SamplerSettings()
    validation: ValidationSettings = ValidationSettings()

    @model_validator(mode="after")
    def _has_no_cycle(self) -> Self:
        try:
            self.driven()
        except CycleError as error:
            circle = " drives ".join(error.args[1])
            raise ValueError(f"`driven_by` goes in a circle: {circle}. Remove one of these links") from None
        return self

    def driven(self) -> list[str]:
        """Return the channels that others drive, each after its own drivers."""
        drivers = {name: own.driven_by for name, own in self.channels.items() if own.driven_by}
        return [name for name in TopologicalSorter(drivers).static_order() if name in drivers]

    def of_channel(self, channel: str, setting: str) -> Any:
        """A setting as it applies to one channel."""
        own = getattr(self.channels.get(channel), setting, None)
        return getattr(self, setting) if own is None else own

    def prior_of(self, parameter: str, channel: str | None = None) -> PriorSetting | None:
        own = self.channels[channel].priors if channel in self.channels else None
        return getattr(own, parameter, None) or getattr(self.priors, parameter, None)

    def with_sampler(self, **changes: float) -> Self:
        return self.model_copy(update={"sampler": self.sampler.model_copy(update=changes)})
