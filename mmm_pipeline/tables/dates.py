"""Dates as people write them. The order of day and month is settled by the whole column and its spacing."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, timedelta

import numpy as np

from .numbers import MISSING
from .table import Parsed, Table

FIRST_YEAR, LAST_YEAR = 1970, 2100

type _Readings = dict[str, date]
"""What a text means under each order of day, month and year that can read it."""

_ORDERS = ("dmy", "mdy", "ymd")
_SERIAL_ZERO = date(1899, 12, 30)
_MONTH_NAMES = (
    "january januar janvier enero gennaio januari janeiro",
    "february februar février febrero febbraio februari fevereiro",
    "march märz mrz mars marzo maart mrt março",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_TIME = re.compile(
    r"(?:t|,? +)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? *(?:[ap]m)? *(?:z|[a-z]{3,4})? *(?:[+-][\d:]+)?$"
)
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|week of|w/c|de)\b"
    r"|(?<=\d)(?:st|nd|rd|th)\b|[年月日]"
)
_RANGE = re.compile(r"(.{6,}?)\s(?:-|–|to)\s(.{6,})", re.IGNORECASE)
_ISO_WEEK = re.compile(r"(\d{4})[- ]?w(\d\d?)")


def parse_dates(
    table: Table, *names: str, series: bool = True, date_format: str | None = None, range_end: bool = False
) -> tuple[Parsed, ...]:
    """One result per column, as datetime64[D] with NaT for a blank. The columns share one format.

    A time and its offset are dropped, so the day is the one written. In a `series` the dates are evenly
    spaced, which tells 3/4/2025 from 4/3/2025 where no day is above 12. A range gives its first day,
    or with `range_end` its last.
    """
    columns = [table.column(name) for name in names]
    texts = {text for column in columns for text in column.texts if text.casefold() not in MISSING}
    one_day = {text: _end_of_range(text, range_end) for text in texts}
    read = {text: _read_as(day, date_format) if date_format else _read(day) for text, day in one_day.items()}
    orders = _surviving_orders([readings for readings in read.values() if readings], series)
    days, faults = {}, _swapped_by_a_spreadsheet(read) if series and not date_format else {}
    for text, readings in read.items():
        possible = {order: readings[order] for order in orders if order in readings}
        if len(set(possible.values())) == 1 and text not in faults:
            days[text] = next(iter(possible.values()))
        else:
            faults.setdefault(text, _fault(text, readings, possible, date_format))
    return tuple(
        Parsed(
            table,
            name,
            np.array([days.get(text) for text in column.texts], "datetime64[D]")[column.codes],
            {code: faults[text] for code, text in enumerate(column.texts) if text in faults},
        )
        for name, column in zip(names, columns, strict=True)
    )


def month_number(name: str) -> int | None:
    return _MONTHS.get(name.casefold().rstrip("."))


def _end_of_range(text: str, last: bool) -> str:
    return span[2 if last else 1] if (span := _RANGE.fullmatch(text[:100])) else text


def _day(year: int, month: int, day: int) -> date | None:
    year += 0 if year >= 100 else 2000 if year < 70 else 1900
    try:
        return date(year, month, day) if FIRST_YEAR <= year <= LAST_YEAR else None
    except (ValueError, OverflowError):
        return None


def _certain(day: date | None) -> _Readings:
    return dict.fromkeys(_ORDERS, day) if day and FIRST_YEAR <= day.year <= LAST_YEAR else {}


def _read_as(text: str, date_format: str) -> _Readings:
    for written in (text, _TIME.sub("", text.casefold())):
        try:
            return _certain(datetime.strptime(written, date_format).date())
        except (ValueError, re.error):
            continue
    # A workbook's own dates reach this parser in ISO form, whatever format its text cells have.
    return _read(text) if re.match(r"\d{4}-\d\d-\d\d", text) else {}


def _read(text: str) -> _Readings:
    text = unicodedata.normalize("NFKC", text[:100]).casefold().removeprefix("'")
    text = _FILLER.sub(" ", _TIME.sub("", text)).strip()
    if week := _ISO_WEEK.fullmatch(text):
        return _read_as(f"{week[1]} {week[2]} 1", "%G %V %u")
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return _certain(_SERIAL_ZERO + timedelta(int(text[:5])))
    if re.fullmatch(r"\d{8}(\.0)?", text):
        return _certain(_day(int(text[:4]), int(text[4:6]), int(text[6:8])))
    if not re.fullmatch(r"[\w ,./-]+", text):
        return {}
    parts = re.findall(r"\d+|[^\W\d_]+", text)
    numbers = [part for part in parts if part.isdecimal()]
    months = [_MONTHS.get(part) for part in parts if not part.isdecimal()]
    if not months:
        return _read_digits(numbers)
    if len(months) > 1 or not months[0]:
        return {}
    if len(numbers) == 1 and len(numbers[0]) == 4:
        numbers.append("1")
    if len(numbers) != 2:
        return {}
    year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
    return _certain(_day(int(year), months[0], int(day)))


def _read_digits(parts: list[str]) -> _Readings:
    if len(parts) == 2 and sorted(map(len, parts))[1] == 4:
        parts = [*sorted(parts, key=len, reverse=True), "1"]
    if len(parts) != 3:
        return {}
    first, second, third = map(int, parts)
    if len(parts[0]) == 4:
        return _certain(_day(first, second, third)) if first >= FIRST_YEAR else {}
    readings = {}
    if len(parts[2]) == 2 or third >= FIRST_YEAR:
        readings = {"dmy": _day(third, second, first), "mdy": _day(third, first, second)}
    if all(len(part) == 2 for part in parts):
        readings["ymd"] = _day(first, second, third)
    return {order: day for order, day in readings.items() if day}


def _surviving_orders(read: list[_Readings], series: bool) -> list[str]:
    counts = {order: sum(order in readings for readings in read) for order in _ORDERS}
    orders = [order for order in _ORDERS if counts[order] == max(counts.values())]
    if series and len(orders) > 1 and len(read) >= 3:
        evenness = {order: _evenness(each[order] for each in read if order in each) for order in orders}
        best = max(evenness.values())
        orders = [order for order in orders if evenness[order] >= best / 2] if best >= 0.25 else orders
    # A two-digit year comes first so rarely that only spacing can speak for it.
    return orders if series or orders == ["ymd"] else [order for order in orders if order != "ymd"]


def _evenness(days: Iterable[date]) -> float:
    """The share of the days, weeks or months between the first date and the last that are present."""
    ordered = sorted(set(days))
    first, last = ordered[0], ordered[-1]
    steps = (last - first).days
    if len({day.weekday() for day in ordered}) == 1:
        steps //= 7
    elif {day.day for day in ordered} == {1} or {(day + timedelta(1)).day for day in ordered} == {1}:
        steps = 12 * (last.year - first.year) + last.month - first.month
    return len(ordered) / (steps + 1)


def _swapped_by_a_spreadsheet(read: dict[str, _Readings]) -> dict[str, str]:
    """Return faults for dates that a spreadsheet in the wrong locale converted, as it does 03/04 but not 13/04."""
    converted = {text: each["ymd"] for text, each in read.items() if each and re.match(r"\d{4}-", text)}
    left = [day for text, each in read.items() if text not in converted for day in list(each.values())[:1]]
    if len(converted) < 3 or not left or min(day.day for day in left) <= 12:
        return {}
    days = converted.values()
    if max(day.day for day in days) > 12:
        return {}
    if _evenness([*left, *days]) == 1 and len({day.month for day in days}) < 3:
        return {}
    return dict.fromkeys(
        converted,
        "may have its day and month swapped: only dates up to the 12th are in this form, "
        "as when a spreadsheet opens a file from another country. Use the original export.",
    )


def _fault(text: str, readings: _Readings, possible: _Readings, date_format: str | None) -> str:
    if date_format:
        return f'does not fit date_format "{date_format}". Correct the cell or the setting.'
    if _ISO_WEEK.fullmatch(text.casefold()):
        return (
            "is not a week of that year in ISO 8601, which starts them on Mondays. Give each week its date."
        )
    if re.fullmatch(r"\d\d?", text) or month_number(text):
        return "is not a date. If the year has a column of its own, name both, as in date: [year, week]."
    if not readings:
        return f"is not a date from {FIRST_YEAR} to {LAST_YEAR}. Write it as 2025-03-18, or set date_format."
    if not possible:
        return "has its day and month in another order than the rest of the column. Write it as 2025-03-18."
    mark = next(character for character in text if character in "/.- ")
    year = "%Y" if re.search(r"\d{4}", text) else "%y"
    formats = [mark.join({"d": "%d", "m": "%m", "y": year}[part] for part in order) for order in possible]
    days = " or ".join(f"{day.day} {day:%B %Y}" for day in possible.values())
    choices = " or ".join(f'"{each}"' for each in formats)
    return f"can be {days}. Set date_format: {choices}, or write dates as 2025-03-18."
