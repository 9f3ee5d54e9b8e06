"""The editor's fields, and the changes to the plan's settings that they stand for.

A field starts as mmm.yaml has it, so only one that differs is a change, and one that is emptied lifts its setting.
A channel's fields are named `lock:tv`, `total:tv`, `floor:tv`, `cap:tv`, `price:tv` and `2027-04:tv`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from ..config.plan import MAX_MOVE, MAX_PRICE, PlanSettings
from ..errors import field_of
from . import typed

type Fields = dict[str, str]
type Problems = dict[str, list[str]]

GENERAL = ""
OPTIMISED = "optimised"
_MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")
_LONGEST_FIELD = 200
_NEEDED = {"profit": "margin", "target_outcome": "goal"}
_SAME_FIELD = {"budget_change": "budget", "weeks": "end", "target": "objective"}


def usual_fields(rules: PlanSettings, counts: bool, dates: Mapping[str, str]) -> Fields:
    """The form before anyone has typed. `dates` are the current plan's `start` and `end`."""
    fields = {
        **dates,
        "budget": typed.written(rules.budget) or typed.written_share(rules.budget_change, signed=True),
        "goal": typed.written(rules.goal),
        "margin": (typed.written if counts else typed.written_share)(rules.margin),
        "objective": rules.objective,
        "timing": rules.timing,
        "max_move": typed.written_share(rules.max_move),
        "max_move_untested": typed.written_share(rules.max_move_untested),
    }
    for name, own in rules.channels.items():
        amounts = {"floor": own.floor, "cap": own.cap, "total": None if own.lock == "current" else own.lock}
        amounts |= {month: each for month, each in own.periods.items() if _MONTH.fullmatch(month)}
        fields |= {f"{kind}:{name}": typed.written(each) for kind, each in amounts.items()}
        fields[f"lock:{name}"] = "on" * (own.lock == "current")
    return fields


def edits(fields: Mapping[str, str], usual: Fields) -> Fields:
    """The fields that differ from how they started."""
    return {name: text for name, text in fields.items() if text != usual.get(name, "")}


def is_cell(name: str) -> bool:
    return bool(_MONTH.fullmatch(name.partition(":")[0]))


class Reader:
    """Reads every field, so that all that is wrong is told at once."""

    def __init__(self, fields: Fields, usual: Fields) -> None:
        self.fields, self.edited = fields, edits(fields, usual)
        self.problems: Problems = defaultdict(list)

    def dates(self) -> dict[str, Any]:
        both = ("start", "end") if self.edited.keys() & {"start", "end"} else ()
        days = {name: self._read(name, typed.day) for name in both}
        if (start := days.get("start")) and (end := days.get("end")) and end < start:
            self.problems["end"].append("This is before the first day.")
        return days

    def changes(
        self, rules: PlanSettings, counts: bool, channels: Collection[str], months: Collection[str]
    ) -> dict[str, Any]:
        """All but the dates. What was typed for a month outside `months` is kept, and has no effect."""
        readers: dict[str, Callable[[str], Any]] = {
            "goal": _above_zero,
            "margin": _above_zero if counts else _margin,
            "objective": str,
            "timing": str,
            "max_move": _move,
            "max_move_untested": _move,
        }
        changes = {name: self._read(name, read) for name, read in readers.items() if name in self.edited}
        for name in changes.keys() - {"goal", "margin"}:
            if not self.fields[name]:
                del changes[name]
        needed = _NEEDED.get(self.fields["objective"])
        if needed and not self.fields[needed]:
            self.problems[needed].append(f"Type a {needed}, or optimise for something else.")
        if "budget" in self.edited:
            changes |= self._read("budget", _budget) or {"budget": None}
        limits = {name: own for name in channels if (own := self._limits(name, rules, months))}
        prices = {
            name: self._read(f"price:{name}", _price) for name in channels if f"price:{name}" in self.edited
        }
        unknown = {name.partition(":")[2] for name in self.edited if ":" in name} - set(channels)
        for name in sorted(unknown):
            self.problems[GENERAL].append(f'"{name}" is no longer a paid channel. Any edit leaves it out.')
        return changes | {key: own for key, own in (("channels", limits), ("prices", prices)) if own}

    def _limits(self, channel: str, rules: PlanSettings, months: Collection[str]) -> dict[str, Any]:
        def edited(*kinds: str) -> bool:
            return any(f"{kind}:{channel}" in self.edited for kind in kinds)

        def amount(kind: str) -> Any:
            return self._read(f"{kind}:{channel}", typed.amount)

        own = {kind: amount(kind) for kind in ("floor", "cap") if edited(kind)}
        as_now = bool(self.fields.get(f"lock:{channel}"))
        if edited("lock", "total"):
            own["lock"] = "current" if as_now else amount("total")
        for kind in ("total", "floor", "cap", *months):
            name = f"{kind}:{channel}"
            if not (self.edited.get(name) or (kind == "total" and self.fields.get(name))):
                continue
            if as_now:
                self.problems[name].append('Empty this, or untick "Keep as now".')
            elif kind in ("floor", "cap") and self.fields.get(f"total:{channel}"):
                self.problems[name].append("Empty this, or the total that is typed for this channel.")
        if edited(*months):
            stated = rules.channels[channel].periods if channel in rules.channels else {}
            cells = stated | {month: amount(month) for month in months if edited(month)}
            own["periods"] = {month: each for month, each in cells.items() if each is not None}
        return own

    def _read[T](self, name: str, read: Callable[[str], T]) -> T | None:
        text = self.fields.get(name, "")
        try:
            if len(text) > _LONGEST_FIELD:
                raise ValueError("This is too long.")
            return read(text) if text else None
        except ValueError as error:
            self.problems[name].append(str(error))
            return None


def placed(problems: Iterable[str], fields: Fields) -> Problems:
    """The planning's problems, each under the field at fault and without the setting's key."""
    found: Problems = defaultdict(list)
    for problem in problems:
        name, key = _field_at(field_of(problem), fields), ".".join(field_of(problem))
        words = problem.removeprefix("plan.").removeprefix(f"{key}: " if name else "")
        found[name].append(words[:1].upper() + words[1:].removesuffix(".") + ".")
    return found


def _field_at(path: tuple[str, ...], fields: Fields) -> str:
    match path:
        case ("prices", channel, *_):
            return f"price:{channel}"
        case ("channels", channel, "floor" | "cap" as kind, *_):
            return f"{kind}:{channel}"
        case ("channels", channel, "periods", month) if _MONTH.fullmatch(month):
            return f"{month}:{channel}"
        case ("channels", channel) if fields.get(f"floor:{channel}") and fields.get(f"cap:{channel}"):
            return f"floor:{channel}"
        case ("channels" | "calendar", channel, *_):
            return f"total:{channel}"
        case (key, *_) if (name := _SAME_FIELD.get(key, key)) in fields:
            return name
    return GENERAL


def _budget(text: str) -> dict[str, Any]:
    signed = text.startswith(("+", "-", "−", "–"))
    if signed != text.endswith("%"):
        raise ValueError("Type a total such as 1.2M, or a change with its sign, such as -15% or +10%.")
    if not signed:
        return {"budget": _above_zero(text)}
    if not -1 < (change := typed.share(text)) <= MAX_MOVE:
        raise ValueError(f"A change must be above -100%, and at most +{MAX_MOVE:.0%}.")
    return {"budget_change": change}


def _above_zero(text: str) -> float:
    if not (value := typed.amount(text)):
        raise ValueError("This must be above zero.")
    return value


def _margin(text: str) -> float:
    if not 0 < (margin := typed.share(text)) <= 1:
        raise ValueError("A margin is above 0% and at most 100%.")
    if margin < 0.01 and "%" not in text:
        raise ValueError(f"Type {text}% or {margin * 100:.0%}, whichever you mean.")
    return margin


def _move(text: str) -> float:
    if not 0 <= (move := typed.share(text)) <= MAX_MOVE:
        raise ValueError(f"Type a percentage from 0% to {MAX_MOVE:.0%}.")
    return move


def _price(text: str) -> float:
    if not 1 / MAX_PRICE <= (multiple := 1 + typed.share(text)) <= MAX_PRICE:
        raise ValueError(f"Type a change in price, from {1 / MAX_PRICE - 1:.0%} to {MAX_PRICE - 1:+.0%}.")
    return multiple
