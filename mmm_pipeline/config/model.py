"""The `model` section."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from .base import Section

_NUMBER = r"(\d*\.?\d+(?:e[+-]?\d+)?)"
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


type Carryover = Literal["geometric", "delayed"]
type Saturation = Literal["michaelis_menten", "s_shaped", "hill", "logistic"]
type Calibration = Literal["likelihood", "prior", "window_prior"]
type MaxLag = Annotated[int, Field(ge=0, le=52)]


class ChannelSettings(Section):
    """One channel's departures from the `model` section."""

    carryover: Carryover | None = None
    saturation: Saturation | None = None
    max_lag: MaxLag | None = None
    calibration: Calibration | None = None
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
    saturation: Saturation = "michaelis_menten"
    max_lag: MaxLag = 12
    calibration: Calibration = "likelihood"
    ageing: float = Field(0.1, ge=0, le=10)
    season_order: int = Field(3, ge=0, le=26)
    holidays: str | None = None
    events: dict[str, tuple[date, ...]] = Field(default_factory=dict)
    control_signs: dict[str, Literal["positive", "negative"]] = Field(default_factory=dict)
    priors: Priors = Priors()
    channels: dict[str, ChannelSettings] = Field(default_factory=dict)
    sampler: SamplerSettings = SamplerSettings()
    validation: ValidationSettings = ValidationSettings()

    def of_channel(self, channel: str, setting: str) -> Any:
        """A setting as it applies to one channel."""
        own = getattr(self.channels.get(channel), setting, None)
        return getattr(self, setting) if own is None else own

    def prior_of(self, parameter: str, channel: str | None = None) -> PriorSetting | None:
        own = self.channels[channel].priors if channel in self.channels else None
        return getattr(own, parameter, None) or getattr(self.priors, parameter, None)

    def with_sampler(self, **changes: float) -> Self:
        return self.model_copy(update={"sampler": self.sampler.model_copy(update=changes)})
