"""Figures as people type them into a field. Each reader raises ValueError with what to tell them."""

import re
from datetime import date

from ..tables.numbers import LARGEST, readings_of

_SCALED = re.compile(r"(.*\d)\s*(k|m|mn|b|bn)\s*(\W?)", re.IGNORECASE)
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9}


def amount(text: str) -> float:
    """Such as 250000, $250,000, 250k or 1.2M."""
    scaled = _SCALED.fullmatch(text)
    readings = {} if "%" in text else readings_of(scaled[1] + scaled[3] if scaled else text)
    if not readings:
        raise ValueError("Type an amount, such as 250,000 or 250k.")
    # The page writes 1,250 for a thousand and more, so that is what it means here. 1.250 may mean either.
    value = readings.get(".", readings.get(",", 0))
    if len(set(readings.values())) > 1 and ("," in text) == bool(scaled):
        low, high = sorted(readings.values())
        raise ValueError(f"This could be {low:g} or {high:,.0f}. Type it as one of those.")
    value *= _SCALES[scaled[2][0].lower()] if scaled else 1
    if value < 0:
        raise ValueError("An amount cannot be below zero.")
    if value > LARGEST:
        raise ValueError("This is too large to be meant.")
    return value


def share(text: str) -> float:
    """A percentage, with or without its sign: 15 and 15% are both 0.15."""
    readings = readings_of(text.removesuffix("%") + "%")
    if not readings or abs(value := readings.get(".", readings.get(",", 0))) > LARGEST:
        raise ValueError("Type a percentage, such as 15%.")
    return value


def day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError("Choose a whole date.") from None


def written(value: float | None) -> str:
    """An amount in full, as `amount` reads it back."""
    return "" if value is None else f"{value:,.2f}".removesuffix(".00")


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == 0 else f"{value:,.2f}"


def written_share(value: float | None, *, signed: bool = False) -> str:
    return "" if value is None else f"{100 * value:{'+' * signed}.10g}%"
