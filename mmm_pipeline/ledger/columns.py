"""The columns of the anchors table, and how their cells are read and written."""

import re
from collections.abc import Sequence
from datetime import date
from difflib import get_close_matches

import numpy as np

from ..errors import InputError, suggest
from ..tables import (
    MISSING,
    Parsed,
    Table,
    fold,
    holds_dates,
    looks_numeric,
    name_key,
    parse_dates,
    parse_numbers,
)

type Value = str | float
type Fields = dict[str, Value]

REQUIRED = ("id", "channel", "metric", "estimate")
NUMBERS = (
    *("estimate", "se", "confidence", "low", "high", "weight", "widen"),
    *("spend_low", "spend_high", "spend", "carryover", "carryover_se"),
)
DATES = ("start", "end", "read_until", "known_on")
CHOICES = {
    "metric": ("roas", "cpa", "lift"),
    "recorded": ("usual", "low", "high", "both"),
    "status": ("live", "retired"),
    "confirmed": ("yes", "no"),
}
LABELS = ("source", "owner", "notes")
COLUMNS = tuple(
    dict.fromkeys((*REQUIRED, *NUMBERS, *DATES, *CHOICES, "geos", "experiment", "outcome", *LABELS))
)
DEFAULTS: Fields = {
    "spend_low": 0.0,
    "spend_high": 1.0,
    "widen": 1.0,
    "recorded": "usual",
    "status": "live",
    "confirmed": "no",
}
MAX_ROWS = 2_000


def _day_names(*names: str) -> tuple[str, ...]:
    forms = ("{}", "{}_date", "date_{}", "test_{}", "test_{}_date", "experiment_{}", "period_{}")
    return tuple(form.format(name) for name in names for form in forms)


_OTHER_NAMES = {
    "se": ("standard_error", "std_error", "std_err", "sd", "sigma"),
    "low": ("lower", "ci_low", "ci_lower", "lower_bound"),
    "high": ("upper", "ci_high", "ci_upper", "upper_bound"),
    "start": _day_names("start", "starts", "started", "begin", "from", "first_day"),
    "end": _day_names("end", "ends", "ended", "finish", "to", "last_day"),
    "geos": ("geo",),
    "channel": ("channels",),
}
_BY_KEY = {name_key(other): name for name in COLUMNS for other in (name, *_OTHER_NAMES.get(name, ()))}
_OTHER_CHOICES = {"true": "yes", "y": "yes", "x": "yes", "1": "yes", "false": "no", "n": "no", "0": "no"}
_BOOKKEEPING = re.compile(r"added|created|updated|modified|edited|entered|logged|review|approved|exported")
_FORMULA = re.compile(r"[=+\-@]")


def column_of(header: str) -> str:
    """The ledger's name for a header. A user's own column keeps its name."""
    return _BY_KEY.get(name_key(header), header)


def read_fields(table: Table) -> tuple[list[Fields], list[list[str]]]:
    """For each row, its filled cells and its problems. Dates are ISO text."""
    headers = _headers(table)
    dated = [name for name in DATES if name in headers]
    parsed = dict(
        zip(dated, parse_dates(table, *(headers[name] for name in dated), series=False), strict=True)
    )
    parsed |= {name: parse_numbers(table, headers[name]) for name in NUMBERS if name in headers}
    rows: list[Fields] = [{} for _ in range(len(table))]
    problems: list[list[str]] = [[] for _ in rows]
    for name, header in headers.items():
        for index, text in enumerate(table.text(header)):
            try:
                value = _typed(parsed[name], index) if name in parsed else _text(name, text)
            except ValueError as error:
                problems[index].append(f"{table.place(index, header)}: {error}")
            except InputError as error:
                problems[index].append(str(error))
            else:
                if value != "":
                    rows[index][name] = value
    for index, fields in enumerate(rows):
        problems[index] += _percentages(table, headers, index, fields)
    return rows, problems


def cell_text(value: object, decimal: str = ".") -> str:
    """A value as it is written to a CSV file, so that neither this reader nor a spreadsheet mistakes it."""
    if isinstance(value, float | int):
        text = np.format_float_positional(float(value), trim="-")
        # 2.947 could be read as thousands, and 2.9470 cannot.
        return (text + "0" * bool(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text))).replace(".", decimal)
    text = "" if value is None else str(value)
    return "'" + text if _FORMULA.match(text) else text


def plain(value: object) -> Value:
    """A value as `read_fields` gives it."""
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, float | int) else str(value).strip()


def _headers(table: Table) -> dict[str, str]:
    headers: dict[str, str] = {}
    problems = []
    for header in table.header:
        if headers.get(name := column_of(header)) and name in COLUMNS:
            problems.append(
                f'{table.name}: "{headers[name]}" and "{header}" are both the column {name}. Keep one.'
            )
        elif table.header.count(header) == 1 or name in COLUMNS:
            headers[name] = header
    # A misspelt column would be taken for the user's own, and its values ignored without a word.
    absent = [name for name in COLUMNS if name not in headers and name not in LABELS]
    for own in [name for name in headers if name not in COLUMNS]:
        if near := get_close_matches(fold(own), absent, n=1, cutoff=0.84):
            problems.append(
                f'{table.name}: the column "{own}" looks like "{near[0]}". Correct it, or rename it.'
            )
            headers[near[0]] = own
    problems += [_missing(table.name, name, table.header) for name in REQUIRED if name not in headers]
    if "start" not in headers:
        problems += [
            f'{table.name}: the column "{own}" holds dates, but there is no column "start", so every anchor '
            "would count as undated. Call the test's first and last day start and end, or add an empty "
            "column start if these are other dates."
            for own in headers
            if own not in COLUMNS and _may_date_tests(table, own)
        ]
    if problems:
        raise InputError(*problems)
    return headers


def _may_date_tests(table: Table, header: str) -> bool:
    """A plain number, such as a ticket's, could pass for a spreadsheet's serial date."""
    texts = table.column(header).texts
    is_number = looks_numeric(texts) and not any(re.fullmatch(r"20\d{6}", text) for text in texts)
    return not is_number and not _BOOKKEEPING.search(fold(header)) and holds_dates(table, header)


def _missing(file: str, name: str, header: Sequence[str]) -> str:
    return f'{file}: there is no column "{name}", which every anchor needs. It has: {", ".join(header[:30])}.'


def _typed(parsed: Parsed, index: int) -> Value:
    if parsed.unreadable[index]:
        # The reader's remedies name settings of the sales and spend files, which this table does not have.
        problem = re.sub(r"Set (date_format|decimal): .*, or write", "Write", parsed.problem(index))
        raise InputError(problem.replace(", or set date_format", ""))
    value = parsed.values[index]
    if np.isnan(value):
        return ""
    return str(value) if isinstance(value, np.datetime64) else float(value) + 0.0


def _text(name: str, text: str) -> str:
    if name in CHOICES:
        choice = fold(text)
        choice = _OTHER_CHOICES.get(choice, choice) if name == "confirmed" else choice
        if choice not in CHOICES[name] and choice not in MISSING:
            raise ValueError(
                f'"{text[:60]}" is not one of {", ".join(CHOICES[name])}. {suggest(text[:60], CHOICES[name])}'
            )
        return "" if choice in MISSING else choice
    if name in ("experiment", "outcome") and fold(text) in MISSING:
        return ""
    return text


def _percentages(table: Table, headers: dict[str, str], index: int, fields: Fields) -> list[str]:
    """A ROAS of 250% is 2.5, but a lift of 5% or an error of 15% is a share of something unstated."""
    names = [name for name in ("estimate", "se", "low", "high") if name in fields]
    shares = [name for name in names if "%" in table.column(headers[name])[index]]
    if fields.get("metric") == "roas" and shares == names:
        return []
    return [
        f"{table.place(index, headers[name])}: a percentage is not a total. Give it on the metric's own "
        "scale."
        for name in shares
    ]
