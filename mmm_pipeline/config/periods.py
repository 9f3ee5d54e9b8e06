"""A period as users write it: `2026`, `2026-Q3`, `2026-07`, a day, or `2026-07-06 to 2026-08-02`."""

import calendar
import datetime as dt
import re
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from .date_ranges import DayOrRange, first_and_last

_NAMED = re.compile(r"([12]\d{3})(?:[- ]?Q([1-4])|-(0?[1-9]|1[0-2]))?", re.IGNORECASE)
_DAYS: TypeAdapter[DayOrRange] = TypeAdapter(DayOrRange)


class Span(NamedTuple):
    """The weeks that start on the days from `first` to `last`."""

    first: dt.date
    last: dt.date


@lru_cache(maxsize=4096)
def span_of(period: str) -> Span:
    """A year, quarter or month has the weeks that start in it. Days have every week that holds one of them."""
    if not (named := _NAMED.fullmatch(period)):
        first, last = first_and_last(_DAYS.validate_python(period))
        return Span(first - dt.timedelta(days=6), last)
    year, quarter, month = (int(part or 0) for part in named.groups())
    opens, closes = (3 * quarter - 2, 3 * quarter) if quarter else (month or 1, month or 12)
    return Span(dt.date(year, opens, 1), dt.date(year, closes, calendar.monthrange(year, closes)[1]))


def is_named(period: str) -> bool:
    """Whether it is a year, a quarter or a month."""
    return bool(_NAMED.fullmatch(period))


def checked_period(value: object) -> str:
    """The period as text. Raises ValueError if it is none."""
    text = str(value).strip()
    if is_named(text):
        return text
    try:
        # A bare number would be taken for seconds since 1970.
        if not re.fullmatch(r"[-+.\d]{0,7}|[.\d]+", text):
            return str(_DAYS.validate_python(value))
    except ValidationError:
        pass
    raise ValueError(
        f'"{text}" is not a period. Write 2027, 2027-Q2, 2027-04, 2027-04-05, or the earlier day first in '
        "2027-04-05 to 2027-04-18"
    )


type Period = Annotated[str, BeforeValidator(checked_period)]
