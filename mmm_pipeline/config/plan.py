"""The `plan` section."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from ..errors import InputError, problem_at, suggest
from .base import Section
from .periods import Period, checked_period, span_of

DEFAULT_WEEKS = 13
MAX_WEEKS = 156
MAX_MOVE = 3
MAX_PRICE = 10
BASELINE_RULES = ("seasonal", "latest")
ADOPTED_FILE = "adopted_plan.json"
ALWAYS = "always"

_AMOUNTS = (
    "give a total, a list of weekly amounts, or amounts by period or geo, each a number of zero or more."
)
_ON_THE_TOTAL = {"floor", "cap", "max_move"}


def _not_a_percentage(move: float) -> float:
    if move > MAX_MOVE:
        raise ValueError(f"{move:g}% is written {move / 100:g}. A change is a share, and at most {MAX_MOVE}")
    return move


def _a_multiple(price: float) -> float:
    if not 1 / MAX_PRICE <= price <= MAX_PRICE:
        raise ValueError(
            f"a price is a multiple of today's, from {1 / MAX_PRICE:g} to {MAX_PRICE}, and this is {price:g}. "
            "15% dearer is written 1.15"
        )
    return price


def _always(price: object) -> object:
    return price if isinstance(price, dict) else {ALWAYS: price}


def margin_problem(margin: object, outcome_kind: str) -> str | None:
    if outcome_kind == "count" or not isinstance(margin, int | float) or margin <= 1:
        return None
    return (
        f"{margin:g}% is written {margin / 100:g}. A margin above 1 is money per conversion, "
        "and needs outcome_kind: count"
    )


type Objective = Literal[
    "outcome", "cautious", "profit", "target_roas", "target_cpa", "target_marginal_roas", "target_outcome"
]
type Money = Annotated[float, Field(ge=0)]
type Move = Annotated[float, Field(ge=0), AfterValidator(_not_a_percentage)]
type Share = Annotated[float, Field(ge=0, le=1)]
type Schedule = Money | tuple[Money, ...]  # a total, or an amount for each week
type Label = Annotated[str, BeforeValidator(str)]  # a geo or a period, which YAML may have read as a date
type Amounts = dict[str, Schedule | dict[Label, Schedule | dict[Label, Money]]]
type When = Annotated[str, BeforeValidator(lambda key: key if key == ALWAYS else checked_period(key))]
type Prices = Annotated[dict[When, Annotated[float, AfterValidator(_a_multiple)]], BeforeValidator(_always)]


class ChannelLimits(Section):
    """Money over the plan's weeks. It prevails over the move limit where the two disagree."""

    floor: Money | None = None
    cap: Money | None = None
    lock: Literal["current"] | Money | None = None
    max_move: Move | None = None
    blackouts: Annotated[
        tuple[Period, ...], BeforeValidator(lambda one: one if isinstance(one, list | tuple) else [one])
    ] = ()
    periods: dict[Period, Money] = Field(default_factory=dict)
    committed: dict[Period, Money] = Field(default_factory=dict)
    min_weekly: Money | None = None
    max_weekly: Money | None = None
    min_flight: int | None = Field(None, ge=1, le=52)

    @property
    def has_weekly_rules(self) -> bool:
        return self.has_flights or bool(self.committed) or self.max_weekly is not None

    @property
    def has_flights(self) -> bool:
        """Whether each week is either dark or on air with a least amount."""
        return bool(self.min_weekly) or self.min_flight is not None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_order(self.floor, self.cap, "floor", "cap")
        _check_order(self.min_weekly, self.max_weekly, "min_weekly", "max_weekly")
        for key in ("periods", "committed"):
            if problem := next(_overlaps(getattr(self, key)), None):
                raise ValueError(f"{key}: {problem}")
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


class KnownValue(Section):
    """A row of the file that `plan.future` names. Without a geo, it holds in all."""

    control: str
    week: date
    geo: str | None = None
    value: float


class Expected(Section):
    """The outcome that was forecast for each week of a plan."""

    outcome: tuple[float, ...]
    outcome_low: tuple[float, ...]
    outcome_high: tuple[float, ...]


class AdoptedPlan(Section):
    """The plan that runs are compared with. `rules` are its settings, with its calendar as the baseline."""

    format: Literal[1] = 1
    name: str = ""
    run_id: str
    goal_chance: float | None = None
    rules: "PlanSettings"
    expected: Expected

    @model_validator(mode="after")
    def _whole(self) -> Self:
        lengths = {self.rules.weeks, *(len(each) for _, each in self.expected)}
        if self.rules.start is None or not isinstance(self.rules.baseline, dict) or len(lengths) > 1:
            raise ValueError("it needs a start, a calendar, and a forecast for each of its weeks")
        return self


class PlanSettings(Section):
    start: date | None = None
    end: date | None = None
    weeks: int = Field(DEFAULT_WEEKS, ge=1, le=MAX_WEEKS)
    budget: float | None = Field(None, gt=0)
    budget_change: Annotated[float, Field(gt=-1), AfterValidator(_not_a_percentage)] | None = None
    budgets: dict[Period, Money] = Field(default_factory=dict)
    baseline: str | Amounts = "seasonal"
    sheet: str | None = None
    timing: Literal["keep", "month", "week"] = "keep"
    prices: dict[str, Prices] = Field(default_factory=dict)
    future: str | tuple[KnownValue, ...] | None = None
    goal: float | None = Field(None, gt=0)
    min_goal_chance: float | None = Field(None, gt=0, lt=1)
    objective: Objective = "outcome"
    target: float | None = Field(None, gt=0)
    margin: float | None = Field(None, gt=0)
    caution: Share = 0.5
    tail: float = Field(0.1, ge=0.01, le=0.5)
    max_move: Move = 0.3
    max_move_untested: Move = 0.1
    max_loss_chance: Share = 0.2
    noise_guard: float = Field(3.0, ge=0, le=100)
    by_geo: bool = False
    channels: dict[str, ChannelLimits] = Field(default_factory=dict)
    groups: dict[str, GroupLimits] = Field(default_factory=dict)
    frozen: tuple[str, ...] = ()
    freeze_running_tests: bool = False
    scenarios: dict[str, dict[str, Any]] = Field(default_factory=dict, max_length=50)
    adopted: AdoptedPlan | None = None  # read from ADOPTED_FILE

    @property
    def baseline_file(self) -> str | None:
        named = isinstance(self.baseline, str) and self.baseline not in BASELINE_RULES
        return str(self.baseline) if named else None

    @property
    def known_controls(self) -> frozenset[str]:
        """The controls that the user gives ahead of time."""
        return (
            frozenset(row.control for row in self.future) if isinstance(self.future, tuple) else frozenset()
        )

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
        if changes.keys() & {"weeks", "end"}:
            merged |= {"weeks": DEFAULT_WEEKS, "end": None}
        if "baseline" in changes:
            merged["sheet"] = None
        if changes.keys() & {"budget", "budget_change"}:
            merged |= {"budget": None, "budget_change": None}
        if changes.get("objective", self.objective) != self.objective:
            merged["target"] = None
        for key, value in changes.items():
            if key in ("channels", "groups") and isinstance(value, dict):
                value = merged[key] | {name: _over(merged[key].get(name), own) for name, own in value.items()}
                value = {name: limits for name, limits in value.items() if limits is not None}
            elif key in ("prices", "budgets") and isinstance(value, dict):
                value = {name: own for name, own in (merged[key] | value).items() if own is not None}
            merged[key] = value
        return self.model_validate(merged)

    @model_validator(mode="before")
    @classmethod
    def _without_lifted(cls, values: Any) -> Any:
        """None stands for the default. `scale_limits`, a switch of release 0.1.0, is now always on."""
        if not isinstance(values, dict):
            return values
        if "scale_limits" in values and values.get("baseline", "") is None:
            # A run of that release stored both, and its current plan was the latest weeks.
            values = values | {"baseline": "latest"}
        lifted = [key for key in ("baseline", "prices", "budgets") if values.get(key) is None]
        return {key: value for key, value in values.items() if key not in ("scale_limits", *lifted)}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        problems = [*self._goal_problems(), *self._calendar_problems()]
        if self.budget is not None and self.budget_change is not None:
            problems.append("give either budget or budget_change, not both")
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

    def _goal_problems(self) -> Iterator[str]:
        aims_at_a_return = self.objective in ("target_roas", "target_cpa", "target_marginal_roas")
        if aims_at_a_return and self.target is None:
            yield f"the objective {self.objective} needs a target"
        if self.objective == "target_outcome" and self.goal is None:
            yield "the objective target_outcome needs a goal"
        elif not aims_at_a_return and self.target is not None:
            yield "a target needs the objective target_roas, target_cpa or target_marginal_roas"
        if self.objective == "target_outcome" and self.budgets:
            yield "the objective target_outcome chooses the budget, so it takes no budgets by period"

    def _calendar_problems(self) -> Iterator[str]:
        if self.start and self.end and self.end < self.start:
            yield f"end ({self.end}) is before start ({self.start})"
        if self.end and self.weeks != DEFAULT_WEEKS:
            yield "give either end or weeks, not both"
        yield from (f"budgets: {problem}" for problem in _overlaps(self.budgets))
        if self.timing == "keep" and self.budgets:
            yield "budgets by period need timing: month or week"
        for name, own in self.channels.items():
            if self.timing == "keep" and (own.committed or own.max_weekly is not None):
                yield f"{name}: committed and max_weekly need timing: month or week"
            if self.timing != "week" and own.has_flights:
                yield f"{name}: min_flight and min_weekly need timing: week"


def plan_files(plan: PlanSettings) -> list[str]:
    """The names of the files that the plan and its scenarios read."""
    named = [own.get(key) for own in (dict(plan), *plan.scenarios.values()) for key in ("baseline", "future")]
    return [name for name in named if isinstance(name, str) and name not in BASELINE_RULES]


def checked_amounts(amounts: object, key: str) -> Amounts:
    """Raises InputError, with `key` as the setting at fault, unless these are amounts by channel."""
    try:
        return TypeAdapter(Amounts, config=ConfigDict(allow_inf_nan=False)).validate_python(amounts)
    except ValidationError as error:
        fields = dict.fromkeys((key, *map(str, each["loc"][:1])) for each in error.errors())
        raise InputError(*(problem_at(field, _AMOUNTS, "") for field in fields)) from None


def plan_problems(error: ValidationError, section: str = "") -> list[str]:
    """What is wrong with some changes to the plan's settings, key by key."""
    problems = []
    for each in error.errors():
        words = each["msg"]
        if each["type"] == "extra_forbidden":
            nested: dict[object, type[Section]] = {"channels": ChannelLimits, "groups": GroupLimits}
            known = nested.get(each["loc"][0], PlanSettings).model_fields
            words = f"there is no such setting. {suggest(str(each['loc'][-1]), known)}"
        field = tuple(str(step) for step in each["loc"] if step not in (ALWAYS, "[key]"))
        problems.append(problem_at(field, words.replace("Value error, ", ""), section))
    return problems


def _over(old: Section | None, new: object) -> object:
    """New limits on top of old ones. A lock and the other limits replace each other."""
    if old is None or not isinstance(new, dict):
        return new
    unlocked = {"lock"} if new.keys() & _ON_THE_TOTAL else set()
    replaced = _ON_THE_TOTAL if new.get("lock") is not None else unlocked
    lifted = {key for key, value in new.items() if value is None}
    return {
        key: value for key, value in (old.model_dump(exclude=replaced) | new).items() if key not in lifted
    }


def _overlaps(periods: Iterable[str]) -> Iterator[str]:
    for one, other in combinations(periods, 2):
        firsts, lasts = zip(span_of(one), span_of(other), strict=True)
        if (min(lasts) - max(firsts)).days >= 6:
            yield f"{one} and {other} overlap; give each week one amount"


def _check_order(low: float | None, high: float | None, low_key: str, high_key: str) -> None:
    if low is not None and high is not None and low > high:
        raise ValueError(f"{low_key} ({low:,.10g}) is above {high_key} ({high:,.10g})")
