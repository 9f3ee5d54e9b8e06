"""The `plan` section."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from ..errors import suggest
from .base import Section

MAX_WEEKS = 156
MAX_MOVE = 3


def _not_a_percentage(move: float) -> float:
    if move > MAX_MOVE:
        raise ValueError(f"{move:g}% is written {move / 100:g}. A change is a share, and at most {MAX_MOVE}")
    return move


def margin_problem(margin: object, outcome_kind: str) -> str | None:
    if outcome_kind == "count" or not isinstance(margin, int | float) or margin <= 1:
        return None
    return (
        f"{margin:g}% is written {margin / 100:g}. A margin above 1 is money per conversion, "
        "and needs outcome_kind: count"
    )


type Objective = Literal["outcome", "cautious", "profit", "target_roas", "target_cpa", "target_marginal_roas"]
type Money = Annotated[float, Field(ge=0)]
type Move = Annotated[float, Field(ge=0), AfterValidator(_not_a_percentage)]
type Share = Annotated[float, Field(ge=0, le=1)]
type Schedule = Money | tuple[Money, ...]  # a total, or an amount for each week


class ChannelLimits(Section):
    """Money over the plan's weeks. It prevails over the move limit where the two disagree."""

    floor: Money | None = None
    cap: Money | None = None
    lock: Literal["current"] | Money | None = None
    max_move: Move | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_order(self.floor, self.cap, "floor", "cap")
        if self.lock is not None and (self.floor, self.cap, self.max_move) != (None, None, None):
            raise ValueError("a locked channel takes no floor, cap or max_move; remove one or the other")
        return self


class GroupLimits(Section):
    """Limits on the sum over some channels, some geos or both. An empty list means all."""

    channels: tuple[str, ...] = ()
    geos: tuple[str, ...] = ()
    floor: Money | None = None
    cap: Money | None = None
    min_share: Share | None = None
    max_share: Share | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_order(self.floor, self.cap, "floor", "cap")
        _check_order(self.min_share, self.max_share, "min_share", "max_share")
        if (self.floor, self.cap, self.min_share, self.max_share) == (None,) * 4:
            raise ValueError("give the group a floor, a cap, a min_share or a max_share")
        return self


class PlanSettings(Section):
    weeks: int = Field(13, ge=1, le=MAX_WEEKS)
    budget: float | None = Field(None, gt=0)
    budget_change: Annotated[float, Field(gt=-1), AfterValidator(_not_a_percentage)] | None = None
    baseline: str | dict[str, Schedule | dict[str, Schedule]] | None = None
    objective: Objective = "outcome"
    target: float | None = Field(None, gt=0)
    margin: float | None = Field(None, gt=0)
    caution: Share = 0.5
    tail: float = Field(0.1, ge=0.01, le=0.5)
    max_move: Move = 0.3
    max_move_untested: Move = 0.1
    scale_limits: bool = False
    max_loss_chance: Share = 0.2
    noise_guard: float = Field(3.0, ge=0, le=100)
    by_geo: bool = False
    channels: dict[str, ChannelLimits] = Field(default_factory=dict)
    groups: dict[str, GroupLimits] = Field(default_factory=dict)
    frozen: tuple[str, ...] = ()
    freeze_running_tests: bool = False
    scenarios: dict[str, dict[str, Any]] = Field(default_factory=dict, max_length=50)

    @property
    def fixes_budget(self) -> bool:
        """Under the other objectives the total is free, and a stated budget is its ceiling."""
        return self.objective in ("outcome", "cautious")

    @property
    def price(self) -> float:
        """The outcome that the objective asks of one more unit of money."""
        prices = {"profit": 1 / (self.margin or 1), "target_marginal_roas": self.target or 0.0}
        return prices.get(self.objective, 0.0)

    def changed(self, changes: dict[str, Any]) -> Self:
        """These settings with some replaced, and no scenarios. Limits change one by one; None lifts one."""
        merged: dict[str, Any] = dict(self) | {"scenarios": {}}
        if changes.keys() & {"budget", "budget_change"}:
            merged |= {"budget": None, "budget_change": None}
        if changes.get("objective", self.objective) != self.objective:
            merged["target"] = None
        for key, value in changes.items():
            if key in ("channels", "groups") and isinstance(value, dict):
                value = merged[key] | {name: _over(merged[key].get(name), own) for name, own in value.items()}
                value = {name: limits for name, limits in value.items() if limits is not None}
            merged[key] = value
        return self.model_validate(merged)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        problems = []
        if self.budget is not None and self.budget_change is not None:
            problems.append("give either budget or budget_change, not both")
        if self.objective.startswith("target_") and self.target is None:
            problems.append(f"the objective {self.objective} needs a target")
        if not self.objective.startswith("target_") and self.target is not None:
            problems.append("a target needs the objective target_roas, target_cpa or target_marginal_roas")
        for name, changes in self.scenarios.items():
            if "scenarios" in changes:
                problems.append(f'scenario "{name}" cannot have scenarios of its own')
                continue
            try:
                self.changed(changes)
            except ValidationError as error:
                problems += [f'scenario "{name}": {problem}' for problem in plan_problems(error)]
        if problems:
            raise ValueError("; ".join(problems))
        return self


def plan_problems(error: ValidationError) -> list[str]:
    """What is wrong with some changes to the plan's settings, key by key."""
    problems = []
    for each in error.errors():
        key = ".".join(map(str, each["loc"]))
        words = each["msg"]
        if each["type"] == "extra_forbidden":
            nested: dict[object, type[Section]] = {"channels": ChannelLimits, "groups": GroupLimits}
            section = nested.get(each["loc"][0], PlanSettings)
            words = f"there is no such setting. {suggest(str(each['loc'][-1]), section.model_fields)}"
        problems.append(f"{key}: {words}".removeprefix(": ").replace("Value error, ", ""))
    return problems


def _over(old: Section | None, new: object) -> object:
    """New limits on top of old ones. A lock and the other limits replace each other."""
    if old is None or not isinstance(new, dict) or new.get("lock") is not None:
        return new
    return old.model_dump(exclude={"lock"}) | new


def _check_order(low: float | None, high: float | None, low_key: str, high_key: str) -> None:
    if low is not None and high is not None and low > high:
        raise ValueError(f"{low_key} ({low:,.10g}) is above {high_key} ({high:,.10g})")
