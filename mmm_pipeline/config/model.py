"""The `model` section."""

from datetime import date
from typing import Literal

from pydantic import Field

from .base import Section


class SamplerSettings(Section):
    chains: int = Field(2, ge=2, le=64)
    draws: int = Field(1000, ge=50, le=100_000)
    tune: int = Field(400, ge=50, le=100_000)
    target_accept: float = Field(0.85, gt=0.5, lt=1)
    seed: int = Field(0, ge=0, lt=2**32)


class ModelSettings(Section):
    form: Literal["blend", "additive", "multiplicative"] = "blend"
    bias_terms: bool = True
    holidays: str | None = None
    events: dict[str, tuple[date, ...]] = Field(default_factory=dict)
    sampler: SamplerSettings = SamplerSettings()
