"""Numbers as people write them. The decimal mark is settled by the column, then by the rest of the file."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .table import Column, Parsed, Table
from .units import CURRENCY_SIGN, same_currency

MISSING = frozenset({"", "-", "--", "–", "—", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "\\n"})
LARGEST = 1e18

_PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_POINT_OR_THOUSANDS = r"^-?[1-9]\d{0,2}\.\d{3}$"
_SIMPLE = re.compile(r"[0-9]+(\.[0-9]+)?")
_CURRENCY = re.compile(CURRENCY_SIGN, re.IGNORECASE)
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|-(?P<led>.+)|(?P<trailed>.+)-|\+?(?P<positive>.+)")
_BY_MARK = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{2}})*{group}[0-9]{{3}}|(?:{group}[0-9]{{3}})+))"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][+-]?[0-9]+)?"
    )
    for mark, group in ((".", "[, '’]"), (",", "[. '’]"))
}


class _Number(NamedTuple):
    """What a text means under each decimal mark that can read it."""

    readings: dict[str, float]
    currency: str = ""

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


def parse_numbers(table: Table, name: str, *, decimal: str | None = None) -> Parsed:
    """Parse floats, with NaN for a blank. `decimal` settles values such as 1.234 where the file cannot."""
    column = table.column(name)
    values, has_plain_point = _plain_values(column)
    rest = np.flatnonzero(np.isnan(values))
    texts = dict(zip(rest.tolist(), column.distinct.take(rest).to_pylist(), strict=True))
    numbers = {code: _read(text) for code, text in texts.items() if not _is_missing(text)}
    if decimal is None and any(number.is_ambiguous for number in numbers.values()):
        marks = _marks(numbers.values()) | ({"."} if has_plain_point else set())
        decimal = _only(marks) if marks else _mark_of_file(table, column)

    faults = {}
    currency = next((number.currency for number in numbers.values() if number.currency), "")
    for code, number in numbers.items():
        if not number.readings:
            faults[code] = "is not a number. Correct the cell."
        elif not same_currency(number.currency, currency):
            faults[code] = f"is in another currency than the {currency} above it. Convert it."
        elif not number.is_ambiguous:
            values[code] = next(iter(number.readings.values()))
        elif decimal:
            values[code] = number.readings[decimal]
        else:
            faults[code] = (
                f"can be {number.readings['.']:g} or {number.readings[',']:g}. "
                'Set decimal: "." or ",", or write it without a thousands separator.'
            )
    for code in np.flatnonzero(np.abs(values) > LARGEST).tolist():
        faults[code], values[code] = "is too large to be meant. Correct the cell.", np.nan
    return Parsed(table, name, values[column.codes], faults)


def readings_of(text: str) -> dict[str, float]:
    """What one text means under each decimal mark that can read it. Empty if it is not a number."""
    return _read(text).readings


def currency_in(column: Column) -> str:
    """The sign or code that the column's numbers are written with, if any."""
    marked = column.distinct.filter(pc.match_substring_regex(column.distinct, r"[^\d.,\s()eE+-]"))
    numbers = map(_read, marked[:200].to_pylist())
    return next((number.currency for number in numbers if number.currency and number.readings), "")


def looks_numeric(texts: Sequence[str]) -> bool:
    """Whether most of the first values that are not blank are numbers."""
    return sum(map(_vote, texts[:200])) > 0


@lru_cache(2**16)  # The files of a glob repeat one another's values.
def _vote(text: str) -> int:
    if _is_missing(text):
        return 0
    return 1 if _SIMPLE.fullmatch(text) or _read(text).readings else -1


def _plain_values(column: Column) -> tuple[np.ndarray, bool]:
    """Per distinct value, the number where it needs no judgement, and whether any has a decimal point."""
    is_text = np.isnan(column.stored)
    plain = pc.and_not(
        pc.match_substring_regex(column.distinct, _PLAIN),
        pc.match_substring_regex(column.distinct, _POINT_OR_THOUSANDS),
    ).to_numpy(zero_copy_only=False)
    texts = column.distinct.filter(pa.array(plain & is_text))
    values = column.stored.copy()
    values[plain & is_text] = texts.cast(pa.float64()).to_numpy()
    return values, bool(pc.any(pc.match_substring(texts, ".")).as_py())


def _is_missing(text: str) -> bool:
    return text.casefold() in MISSING


def _read(text: str) -> _Number:
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-").removeprefix("'")
    currency = ""
    if symbol := _CURRENCY.search(text):
        before, after = text[: symbol.start()].strip(), text[symbol.end() :].strip()
        if re.search(r"\d", before) and re.search(r"\d", after):
            return _Number({})
        currency, text = symbol[0], before + after
        if text == "-":  # The accounting format's zero.
            return _Number({".": 0.0, ",": 0.0}, currency)
    scale = 100 if "%" in text[-2:] else 1
    signed = _SIGNED.fullmatch(text.replace("%", "", scale > 1).strip())
    if not signed or not signed.lastgroup:
        return _Number({})
    sign = 1 if signed.lastgroup == "positive" else -1
    readings = {}
    for mark, pattern in _BY_MARK.items():
        parts = pattern.fullmatch(signed[signed.lastgroup].strip())
        if parts and (parts["whole"] or parts["fraction"]):
            digits = re.sub(r"\D", "", parts["whole"])
            readings[mark] = (
                sign * float(f"{digits}.{parts['fraction'] or 0}{parts['exponent'] or ''}") / scale
            )
    return _Number(readings, currency)


def _marks(numbers: Iterable[_Number]) -> set[str]:
    """The decimal marks that some of these numbers cannot be read without."""
    return {mark for number in numbers if len(number.readings) == 1 for mark in number.readings}


def _only(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _mark_of_file(table: Table, column: Column) -> str | None:
    if marks := _marks(_read(text) for cells in table.sample if looks_numeric(cells) for text in cells):
        return _only(marks)
    # Commas between cells go with a decimal point, unless the column shows that its points group thousands:
    # nobody writes 12.500 beside 980, or three decimals that always end in 00.
    pointed = [text for text in column.texts if "." in text]
    beside_whole = any(re.fullmatch(r"[1-9]\d{0,2}", text) for text in column.texts)
    ends = [re.sub(r"\D+$", "", text) for text in pointed]
    grouped = pointed and (
        all(end.endswith("00") for end in ends) or (beside_whole and any(end.endswith("0") for end in ends))
    )
    return "." if table.delimiter == "," and not grouped else None
