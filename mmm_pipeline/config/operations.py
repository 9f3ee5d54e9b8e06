"""The sections that govern unattended refits."""

from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from .base import Section
from .sources import Weekday


class ScheduleSettings(Section):
    """When refits start with no one present."""

    enabled: bool = True
    day: Weekday = "monday"
    hour: int = Field(6, ge=0, le=23)
    minute: int = Field(0, ge=0, le=59)
    timezone: str = "UTC"
    on_anchor_change: bool = True
    settle_seconds: int = Field(60, ge=0)
    late_after_days: int = Field(10, ge=1)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'"{name}" is not a time zone. Use a name such as Europe/Berlin') from None
        return name

    @property
    def cron(self) -> str:
        return f"{self.minute} {self.hour} * * {self.day[:3].upper()}"


class GateSettings(Section):
    """What holds a run, and who is told."""

    max_week_ratio: float = Field(1.4, gt=1)
    max_roas_ratio: float = Field(1.5, gt=1)
    max_negative_baseline_chance: float = Field(0.5, gt=0, le=1)
    # A webhook's address is its password, so it stays out of stored settings and of MLflow.
    webhook: str | None = Field(None, pattern=r"^https?://", exclude=True, repr=False)


class TrackingSettings(Section):
    """Where runs are logged, and how long posteriors are kept."""

    mlflow: bool = True
    timeout_seconds: float = Field(120, gt=0)
    keep_posteriors: int | None = Field(None, ge=1)
