"""The `plan` section."""

from pydantic import Field

from .base import Section


class PlanSettings(Section):
    weeks: int = Field(13, ge=1)
    budget: float | None = Field(None, gt=0)
    max_move: float = Field(0.3, ge=0)
    max_move_untested: float = Field(0.1, ge=0)
    max_loss_chance: float = Field(0.2, ge=0, le=1)
