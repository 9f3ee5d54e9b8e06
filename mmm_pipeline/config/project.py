"""A project folder and its mmm.yaml."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from ..errors import InputError
from .base import Section
from .challengers import Challengers
from .date_ranges import DayOrRange
from .document import Document, read_document
from .experiments import ExperimentSettings
from .model import ModelSettings
from .operations import GateSettings, ScheduleSettings, TrackingSettings
from .plan import PlanSettings, margin_problem
from .portfolio import SETTINGS_FILE, STATE, Portfolio, as_member, label
from .problems import validate
from .sources import ControlSource, Many, SalesSource, Source, SpendSource, Weekday

QUESTIONS = "questions"


class Settings(Section):
    name: str = "mmm"
    sales: SalesSource
    spend: Many[SpendSource] = Field(min_length=1)
    controls: Many[ControlSource] = ()
    anchors: str | None = None
    week_start: Weekday | None = None
    start: date | None = None
    end: date | None = None
    exclude_weeks: Many[DayOrRange] = ()
    window_weeks: int | None = Field(None, ge=13)
    outcome_kind: Literal["revenue", "count"] = "revenue"
    outcome_label: str | None = None
    currency: str | None = None
    margin: float | None = Field(None, gt=0)
    interval: float = Field(0.9, gt=0, lt=1)
    model: ModelSettings = ModelSettings()
    challengers: Challengers = Field(default_factory=dict)
    plan: PlanSettings = PlanSettings()
    experiments: ExperimentSettings = ExperimentSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    gate: GateSettings = GateSettings()
    tracking: TrackingSettings = TrackingSettings()

    @field_validator("margin")
    @classmethod
    def _margin_is_a_share(cls, margin: float | None, info: ValidationInfo) -> float | None:
        if problem := margin_problem(margin, info.data.get("outcome_kind", "count")):
            raise ValueError(problem)
        return margin

    @field_validator("plan")
    @classmethod
    def _plan_margins_are_shares(cls, plan: PlanSettings, info: ValidationInfo) -> PlanSettings:
        margins = {"margin": plan.margin} | {
            f'scenario "{name}", margin': plan.changed(changes).margin
            for name, changes in plan.scenarios.items()
            if "margin" in changes
        }
        kind = info.data.get("outcome_kind", "count")
        problems = [f"{key}: {found}" for key, own in margins.items() if (found := margin_problem(own, kind))]
        if problems:
            raise ValueError("; ".join(problems))
        return plan

    @property
    def sources(self) -> dict[str, Source]:
        """Every source, under a short name for its place in mmm.yaml."""
        return {
            "sales": self.sales,
            **{f"spend {number}": source for number, source in enumerate(self.spend, start=1)},
            **{f"controls {number}": source for number, source in enumerate(self.controls, start=1)},
        }


@dataclass(frozen=True)
class Project:
    """`member` is its path inside a folder of projects, if it belongs to one."""

    folder: Path
    settings: Settings
    member: Path | None = None

    @property
    def path(self) -> Path:
        """What to load it by again: a linked project is a member under the link's name."""
        return self.member or self.folder

    @property
    def out(self) -> Path:
        """Results, for people."""
        return self.folder / "out"

    @property
    def state(self) -> Path:
        """What the product keeps for itself."""
        return self.folder / STATE

    @property
    def home(self) -> Path:
        """Where its Dagster history and its MLflow store are."""
        return Portfolio(self.member.parent).home if self.member else self.state


def load_project(folder: str | Path) -> Project:
    named = Path(folder).expanduser()
    if named.name == SETTINGS_FILE and named.is_file():
        named = named.parent
    folder = named.resolve()
    try:
        content = (folder / SETTINGS_FILE).read_bytes()
    except OSError as error:
        if (portfolio := Portfolio.at(folder)) and (members := portfolio.members()):
            raise InputError(
                f"{folder} has no {SETTINGS_FILE}, but its subfolders do. Name one project, such as {members[0]}"
            ) from error
        raise InputError(
            f"{folder / SETTINGS_FILE} cannot be opened ({error.strerror}). Name the project's folder, "
            "or start one with: mmm init DIR FILE..."
        ) from error
    document = _without_questions(read_document(content, SETTINGS_FILE))
    settings, member = validate(Settings, document), as_member(named)
    if member and "name" not in settings.model_fields_set:
        settings = settings.model_copy(update={"name": label(member)})
    return Project(folder, settings, member)


def _without_questions(document: Document) -> Document:
    """`mmm init` lists what it could not tell from the files, and nothing runs until that is settled."""
    assert isinstance(document.values, dict)
    if questions := document.values.pop(QUESTIONS, None):
        listed = questions if isinstance(questions, list) else [questions]
        raise InputError(
            *(f"{document.place((QUESTIONS, index))}: {text}" for index, text in enumerate(listed)),
            f"Settle each of these in {document.name}, then delete it from the list under {QUESTIONS}. "
            "If the draft is already right, deleting the question is the answer.",
        )
    return document
