"""A project folder and its mmm.yaml."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field, ValidationError

from ..errors import InputError
from .base import Section
from .experiments import ExperimentSettings
from .model import ModelSettings
from .operations import GateSettings, ScheduleSettings, TrackingSettings
from .plan import PlanSettings
from .sources import SalesSource, SpendSource

SETTINGS_FILE = "mmm.yaml"


class Settings(Section):
    name: str = "mmm"
    sales: SalesSource
    spend: tuple[SpendSource, ...]
    anchors: str | None = None
    exclude_weeks: tuple[date, ...] = ()
    window_weeks: int | None = Field(None, ge=13)
    outcome_kind: Literal["revenue", "count"] = "revenue"
    outcome_label: str | None = None
    currency: str | None = None
    margin: float | None = Field(None, gt=0)
    interval: float = Field(0.9, gt=0, lt=1)
    model: ModelSettings = ModelSettings()
    plan: PlanSettings = PlanSettings()
    experiments: ExperimentSettings = ExperimentSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    gate: GateSettings = GateSettings()
    tracking: TrackingSettings = TrackingSettings()


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings

    @property
    def out(self) -> Path:
        """Results, for people."""
        return self.folder / "out"

    @property
    def state(self) -> Path:
        """What the product keeps for itself."""
        return self.folder / ".mmm"


def load_project(folder: str | Path) -> Project:
    folder = Path(folder).resolve()
    try:
        return Project(folder, Settings.model_validate(yaml.safe_load((folder / SETTINGS_FILE).read_bytes())))
    except (OSError, yaml.YAMLError, ValidationError) as error:
        raise InputError(f"{SETTINGS_FILE}: {error}") from error
