"""The `challengers` section: other models, fitted and scored beside the two that every run has."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, field_serializer, field_validator, model_validator

from .base import Section
from .model import ModelSettings, PriorSetting

MAX_CHALLENGERS = 20


class ChallengerSettings(Section):
    """Changes to the `model` section, or a function that returns PyMC-Marketing's `MMM`."""

    model: ModelSettings | None = None
    function: str | None = None
    anchors: bool = True
    timeout_minutes: float = Field(30, gt=0, le=300)

    @field_validator("function")
    @classmethod
    def _names_a_function(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"\w+(\.\w+)*(?<!\.py):\w+", name):
            raise ValueError("write the module and the function, as in my_mmm:build for build() in my_mmm.py")
        return name

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.model is None) == (self.function is None):
            raise ValueError("set either model, with the settings to change, or function")
        if self.model and "validation" in self.model.model_fields_set:
            raise ValueError("every model is scored on the same backtests, so set validation under model")
        return self

    @field_serializer("model")
    def _only_what_was_typed(self, changes: ModelSettings | None) -> dict[str, Any] | None:
        """A default that was stored would come back as a change."""
        return changes.model_dump(mode="json", exclude_unset=True) if changes else None

    def applied_to(self, settings: ModelSettings) -> ModelSettings:
        """Return the settings with this challenger's changes. All that it does not name stays."""
        return _merged(settings, self.model) if self.model else settings


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    if isinstance(base, BaseModel) and changes is not None and not isinstance(base, PriorSetting):
        typed = {
            name: _merged(getattr(base, name), getattr(changes, name)) for name in changes.model_fields_set
        }
        return base.model_copy(update=typed)
    return changes


def _check_names(challengers: dict[str, ChallengerSettings]) -> dict[str, ChallengerSettings]:
    if len(challengers) > MAX_CHALLENGERS:
        raise ValueError(f"{len(challengers):,} are past the limit of {MAX_CHALLENGERS}")
    for name in challengers:
        if name in ("naive", "calibrated"):
            raise ValueError(f'every run has a model called "{name}", so choose another name')
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
            raise ValueError(
                f'write "{name}" in up to 40 small letters, digits and underscores, as in s_curves'
            )
    return challengers


type Challengers = Annotated[dict[str, ChallengerSettings], AfterValidator(_check_names)]
