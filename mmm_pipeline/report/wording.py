"""Numbers as a reader says them, in the user's currency and outcome."""

from calendar import month_abbr
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import Any

import numpy as np
import pandas as pd

from ..config import Settings

ABSENT = "–"
_LONGEST_NAME = 32
_LONGEST_LIST = 44
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def number(value: float, *, signed: bool = False, unit: str = "") -> str:
    """Three digits that matter: 0.0123, 4.50, 678, 9.10k."""
    if pd.isna(value) or not isfinite(value):
        return ABSENT
    size = float(f"{abs(value):.3g}")
    scale, suffix = next((each for each in _SUFFIXES if size >= each[0]), (1, ""))
    decimals = 0 if size == 0 else min(max(2 - floor(log10(size / scale)), 0), 8)
    return f"{_sign(value, signed)}{unit}{size / scale:.{decimals}f}{suffix}"


def percent(share: float, *, signed: bool = False) -> str:
    if pd.isna(share) or not isfinite(share):
        return ABSENT
    shown = round(100 * share, 1 if abs(share) < 0.0995 else 0)
    return f"{_sign(shown, signed)}{abs(shown):,g}%"


def chance(share: float) -> str:
    """Draws cannot show that something is certain."""
    if pd.isna(share):
        return ABSENT
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def day(value: Any) -> str:
    if pd.isna(value) or value == "":
        return ABSENT
    stamp = pd.Timestamp(value)
    return f"{stamp.day} {stamp:%b %Y}"


def period_name(period: str) -> str:
    """2026-07 is Jul 2026, and 2026-Q3 is Q3 2026."""
    year, _, part = period.partition("-")
    return f"{month_abbr[int(part)] if part.isdecimal() else part} {year}".strip()


def text(value: Any) -> str:
    return "" if pd.isna(value) else str(value)


def yes_no(value: Any) -> str:
    return ABSENT if pd.isna(value) else "yes" if value else "no"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 3) -> str:
    names = list(names)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def any_long(names: Iterable[str]) -> bool:
    return any(len(name) > _LONGEST_NAME for name in names)


def briefly(names: Iterable[str], noun: str = "channel", most: int = 2) -> str:
    """The names, or only their number where they are too long to take in at a glance."""
    names = list(names)
    words = listed(names, most)
    return words if len(words) <= _LONGEST_LIST else counted(len(names), noun)


@dataclass(frozen=True)
class Units:
    """Where the outcome is a count, a return is shown as its inverse: the cost of one."""

    settings: Settings

    @property
    def counts(self) -> bool:
        return self.settings.outcome_kind == "count"

    @property
    def outcome_name(self) -> str:
        sales = self.settings.sales
        # Conversions times their value are no longer conversions.
        return self.settings.outcome_label or (
            "revenue" if sales.outcome_times and not self.counts else sales.outcome
        )

    @property
    def outcome_title(self) -> str:
        return self.outcome_name[:1].upper() + self.outcome_name[1:]

    @property
    def return_name(self) -> str:
        return "CPA" if self.counts else "ROAS"

    @property
    def interval(self) -> str:
        return f"{100 * self.settings.interval:g}%"

    @property
    def margin(self) -> float | None:
        return self.settings.plan.margin or self.settings.margin

    @property
    def break_even(self) -> float | None:
        """As a return is shown."""
        return self.margin and float(self.shown(1 / self.margin))

    @property
    def _currency(self) -> str:
        currency = self.settings.currency or ""
        sign = _SIGNS.get(currency.upper(), currency)
        return f"{sign}\u00a0" if sign.isalpha() else sign

    def money(self, value: float, *, signed: bool = False) -> str:
        return number(value, signed=signed, unit=self._currency)

    def outcome(self, value: float, *, signed: bool = False) -> str:
        return number(value, signed=signed) if self.counts else self.money(value, signed=signed)

    def money_change(self, value: float) -> str:
        return self.money(value, signed=True)

    def outcome_change(self, value: float) -> str:
        return self.outcome(value, signed=True)

    def worth(self, unit: str) -> tuple[Callable[[float], str], str]:
        """How to say a figure whose `unit` is "profit" or "outcome", and that unit's name."""
        return (self.money, "profit") if unit == "profit" else (self.outcome, self.outcome_name)

    def in_full(self, value: float, *, signed: bool = False, money: bool = True) -> str:
        """To the last whole unit, for those who will add it up."""
        if pd.isna(value):
            return ABSENT
        return f"{_sign(round(value), signed)}{self._currency * money}{abs(value):,.0f}"

    def likely(self, row: Mapping[str, Any], key: str, say: Callable[[float], str]) -> str:
        """A sentence on the interval of the row's `key`."""
        return f"{self.interval} likely between {say(row[f'{key}_low'])} and {say(row[f'{key}_high'])}."

    def shown(self, roas: Any) -> Any:
        """ROAS as it is, or as CPA, which has no end where the return reaches zero."""
        if not self.counts:
            return roas
        roas = np.asarray(roas, float)
        return np.divide(1, roas, out=np.where(np.isnan(roas), np.nan, np.inf), where=roas > 0)

    def shown_number(self, value: float) -> str:
        return self.money(value) if self.counts else number(value)

    def of_return(self, roas: float) -> str:
        return self.shown_number(float(self.shown(roas)))


def _sign(value: float, signed: bool) -> str:
    return "−" if value < 0 else "+" if signed and value > 0 else ""
