"""A day or a range of days, as `exclude_weeks` lists them."""

import datetime as dt
import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Discriminator, Tag, model_validator

from .base import Section

_DAY = r"(\d{4}-\d\d-\d\d)"
_RANGE = re.compile(rf"(?:from )?{_DAY} *(?:to|through|until|\.{{2,3}}|…|--?|[–—/:]) *{_DAY}", re.IGNORECASE)
_OTHER_KEYS = {"from": "start", "to": "end", "until": "end"}


class DateRange(Section):
    """The days from `start` to `end`, with both."""

    start: dt.date
    end: dt.date

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"the range ends ({self.end}) before it starts ({self.start})")
        return self


def _spelled_out(value: object) -> object:
    if isinstance(value, str) and (found := _RANGE.fullmatch(value.strip())):
        value = found.groups()
    if isinstance(value, list | tuple) and len(value) == 2:
        return {"start": value[0], "end": value[1]}
    if isinstance(value, dict):
        return {_OTHER_KEYS.get(key, key): day for key, day in value.items()}
    return value


type DayOrRange = Annotated[
    Annotated[dt.date, Tag("day")] | Annotated[DateRange, Tag("range")],
    Discriminator(lambda value: "range" if isinstance(value, dict | DateRange) else "day"),
    BeforeValidator(_spelled_out),
]


def first_and_last(days: dt.date | DateRange) -> tuple[dt.date, dt.date]:
    return (days.start, days.end) if isinstance(days, DateRange) else (days, days)
