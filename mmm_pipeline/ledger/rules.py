"""What a row of the anchors table must say, and the standard error that follows from it."""

import re
from collections.abc import Iterator
from statistics import NormalDist

from .columns import NUMBERS, REQUIRED, Fields

LOOSE_ERROR = 0.5
INTERVAL_LEVEL = 0.9
MAX_ID = 100

_MODEL = re.compile(
    r"\b(mmms?|(marketing|media) mix|mix model\w*|econometric\w*"
    r"|robyn|meridian|pymc marketing|lightweightmmm)\b"
)
_EXPERIMENT = re.compile(
    r"\b(experiments?|tests?|holdouts?|hold out|readout|geo ?lift|geox|lift study|rct)\b"
)
_POSITIVE = ("se", "carryover_se")


def row_problems(fields: Fields) -> list[str]:
    """A retired row needs only its id, so that retiring is always a way out."""
    needed = ("id",) if fields.get("status") == "retired" else REQUIRED
    problems = [f"{name} is empty. Fill it in." for name in needed if name not in fields]
    if len(name := str(fields.get("id", ""))) > MAX_ID or re.search(r"[\x00-\x1f]", name):
        problems.append(f"an id is one line of at most {MAX_ID} characters.")
    if problems or fields.get("status") == "retired":
        return problems
    numbers = {name: float(fields[name]) for name in NUMBERS if name in fields}
    return [*_result(fields, numbers), *_error(numbers), *_design(fields, numbers), *_dates(fields)]


def standard_error(fields: Fields) -> tuple[float | None, str]:
    """The error, or None where a weight stands in for it, and a remark on anything that was assumed."""
    estimate = abs(float(fields["estimate"]))
    if "se" in fields or "weight" in fields:
        return float(fields["se"]) if "se" in fields else None, ""
    level = _level(float(fields.get("confidence", INTERVAL_LEVEL)))
    z = NormalDist().inv_cdf((1 + level) / 2)
    if "low" in fields:
        remark = (
            ""
            if "confidence" in fields
            else f"its interval is taken as {level:.0%}. Set confidence if it is not."
        )
        return (float(fields["high"]) - float(fields["low"])) / (2 * z), remark
    if "confidence" in fields:
        return estimate / z, ""
    return LOOSE_ERROR * estimate, (
        f"it states no error, so a deliberately loose one is used: {LOOSE_ERROR:.0%} of the estimate. "
        "Give se, low and high, or confidence."
    )


def _level(confidence: float) -> float:
    return confidence / 100 if confidence >= 50 else confidence


def _result(fields: Fields, numbers: dict[str, float]) -> Iterator[str]:
    if fields["metric"] == "cpa" and numbers["estimate"] <= 0:
        yield "a cpa must be positive. Enter a zero or negative result as lift, with its spend."
    source = " ".join(re.findall(r"[^\W_]+", str(fields.get("source", "")).casefold()))
    if _MODEL.search(source) and ("calibrated" in source or not _EXPERIMENT.search(source)):
        yield (
            f'the source "{fields["source"]}" is a mix model, which learnt from the same history as this '
            "one and would count it twice. Retire the row or, if an experiment measured it, name that as "
            "the source."
        )


def _error(numbers: dict[str, float]) -> Iterator[str]:
    yield from (
        f"{name} must be above zero, not {numbers[name]:g}."
        for name in _POSITIVE
        if numbers.get(name, 1) <= 0
    )
    stated = [name for name in ("se", "confidence", "low", "high") if name in numbers]
    if not 0 < _level(numbers.get("confidence", 0.5)) < 1 - 1e-12:
        yield f"confidence must be between 0 and 1, such as 0.9, not {numbers['confidence']:g}."
    if ("low" in numbers) != ("high" in numbers):
        yield "an interval needs both low and high."
    elif "low" in numbers and not (
        numbers["low"] <= numbers["estimate"] <= numbers["high"] and numbers["low"] < numbers["high"]
    ):
        yield (
            f"the interval {numbers['low']:g} to {numbers['high']:g} must hold the estimate, with low below "
            "high."
        )
    if "weight" in numbers:
        if not 0 <= numbers["weight"] <= 1:
            yield f"weight is the share that the experiment carries, from 0 to 1, not {numbers['weight']:g}."
        if others := stated + ["widen"] * ("widen" in numbers):
            yield f"weight stands in for an error, so it cannot go with {others[0]}. Keep one."
    elif numbers["estimate"] == 0 and not {"se", "low", "high"} & set(stated):
        yield "an estimate of zero needs se, or low and high: no error follows from its size."
    if numbers.get("widen", 1) < 1:
        yield f"widen multiplies the error, so it is 1 or more, not {numbers['widen']:g}."


def _design(fields: Fields, numbers: dict[str, float]) -> Iterator[str]:
    low, high = numbers.get("spend_low", 0), numbers.get("spend_high", 1)
    if not 0 <= low < high <= 20:
        yield (
            f"spend_low and spend_high are {low:g} and {high:g}, but must be multiples of usual spend from "
            "0 to 20, the lower first: 0 and 1 for a holdout, 1 and 1.5 for a heavy-up. Money goes in spend."
        )
    if numbers.get("spend", 0) < 0:
        yield "spend is the money between the arms, and is positive in a holdout too."
    if not 0 <= numbers.get("carryover", 0) < 1:
        yield (
            "carryover is the share of an effect left a week later, from 0 to below 1, not "
            f"{numbers['carryover']:g}."
        )
    if "carryover_se" in numbers and "carryover" not in numbers:
        yield "carryover_se needs carryover."
    if "recorded" in fields and "start" not in fields:
        yield f"recorded: {fields['recorded']} needs start and end, to know which weeks show the test."


def _dates(fields: Fields) -> Iterator[str]:
    if ("start" in fields) != ("end" in fields) or ("read_until" in fields and "end" not in fields):
        yield "give both start and end, or no dates at all for an average over the whole period."
        return
    for earlier, later in (("start", "end"), ("end", "read_until"), ("start", "known_on")):
        if earlier in fields and later in fields and str(fields[later]) < str(fields[earlier]):
            yield f"{later} ({fields[later]}) is before {earlier} ({fields[earlier]}). Correct the dates."
