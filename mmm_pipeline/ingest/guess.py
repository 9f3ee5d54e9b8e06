"""Guesses what a file's columns hold, from their names and values."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from ..tables import Table, fold, looks_numeric, parse_dates, parse_numbers
from ..tables.names import words

type Draft = dict[str, Any]
"""A source's settings."""

_DATE = r"day|date|week|wk|time|period|month|dt|datum|woche|semaine|fecha|starts"
_GEO = r"^(geo|region|market|dma|state|country|territory|area|city)( name| code| id)?$"
_CHANNEL = (
    r"^(media |marketing )?channel( name)?$",
    r"^(ad )?(platform|network|medium|publisher|source|kanal)$",
)
_COST = r"spend|spends|spent|cost|costs|mdsp|investment|budget|kosten|ausgaben|s$"
_RATE = r"per|avg|average|cpc|cpm|cpa|ctr|rate|share|roas|total (spend|cost)|cost conv"
_EXPOSURE = r"impressions?|impr|imps|grps?|mdip|i$"
_NOT_MEDIA = (
    r"clicks?|reach|frequency|id|year|yr|month|week|quarter|qtr|day|dayofyear|t|index|column|trend|population"
    r"|visits|sessions|temperature|temp|units|quantity"
)
_CONTROL = (
    r"control|price|preis|promo|promotions?|discount|markdown|mrkdn|holidays?|hldy|events?|competitor"
    r"|distribution|temperature|weather"
)
_OUTCOMES = (
    r"^(net |total |gross )?(revenue|sales|outcome|umsatz|y|kpi|turnover)$",
    r"\b(revenue|sales|umsatz|turnover|gmv)\b",
    r"^(conversions|orders|signups|installs|leads|bookings|purchases|subscriptions|units)$",
    r"\b(conversions?|orders|signups|installs|leads|bookings|purchases)\b",
)


def _has(choices: str, name: str) -> bool:
    return re.search(rf"\b({choices})\b", words(name)) is not None


def _first(patterns: tuple[str, ...], names: list[str]) -> str | None:
    """The name that fits the earliest pattern."""
    return next((name for pattern in patterns for name in names if re.search(pattern, words(name))), None)


def _stem(name: str, choices: str) -> str:
    """`tv` for `tv_spend` or `Spend TV`."""
    pattern = rf"(?<![^\W_])({choices})(?![^\W_])|\(\w{{3}}\)$"
    return re.sub(pattern, "", name, flags=re.IGNORECASE).strip(" _-.:()") or name


@dataclass(frozen=True)
class Profile:
    """A file's columns by kind. `file` is its path or glob in mmm.yaml."""

    file: str
    date: str | None
    numbers: list[str]
    texts: list[str]
    never_negative: list[str]

    @classmethod
    def of(cls, file: str, table: Table) -> "Profile":
        table = table.take(np.arange(min(len(table), 5000)))
        filled = [
            name for name in table.columns if table.header.count(name) == 1 and any(table.cells[name].texts)
        ]
        numbers = [name for name in filled if looks_numeric(table.cells[name].texts)]
        dated = [name for name in filled if _has(_DATE, name) or name not in numbers]
        dates = sorted(
            (name for name in dated if _holds_dates(table, name)),
            key=lambda name: (-len(table.cells[name].texts), not _has(_DATE, name)),
        )
        numbers = [name for name in numbers if name not in dates]
        return cls(
            file,
            next(iter(dates), None),
            numbers,
            [name for name in filled if name not in numbers and name not in dates],
            [name for name in numbers if np.mean(parse_numbers(table, name, decimal=".").values < 0) < 0.05],
        )

    @property
    def geo(self) -> str | None:
        return _first((_GEO,), self.texts + self.numbers)

    @property
    def controls(self) -> list[str]:
        return [name for name in self.numbers + self.texts if _has(_CONTROL, name) and name not in self.costs]

    @property
    def costs(self) -> list[str]:
        return [name for name in self.numbers if _has(_COST, name) and not _has(_RATE + "|competitor", name)]

    @property
    def outcome(self) -> tuple[int, str] | None:
        """The likeliest outcome column, after a rank that is lower for a surer guess."""
        names = [
            name for name in self.numbers if name not in self.controls + self.costs and not _has(_RATE, name)
        ]
        found = ((rank, _first((pattern,), names)) for rank, pattern in enumerate(_OUTCOMES))
        return next(((rank, name) for rank, name in found if name), None)

    def source(self, with_geo: bool) -> Draft:
        return {"file": self.file, "date": self.date, "geo": self.geo if with_geo else None}


def _holds_dates(table: Table, name: str) -> bool:
    [dates] = parse_dates(table, name)
    ambiguous = any(fault.startswith("can be") for fault in dates.faults.values())
    return ambiguous or np.mean(~np.isnat(dates.values)) > 0.5


def guess_sales(profile: Profile) -> Draft:
    outcome = profile.outcome[1] if profile.outcome else None
    value = (
        _first((r"^(revenue|value) per (conversion|order|kpi)$",), profile.numbers)
        if is_count(outcome)
        else None
    )
    return profile.source(True) | {
        "outcome": outcome,
        "outcome_times": value,
        "population": _first(("^population$",), profile.numbers) if profile.geo else None,
        "controls": profile.controls,
    }


def is_count(outcome: str | None) -> bool:
    return bool(outcome and _first(_OUTCOMES[2:], [outcome]) and not _has("value|revenue|sales", outcome))


def guess_spend(profile: Profile, sales: Draft, may_be_unnamed: bool) -> Draft | None:
    """`may_be_unnamed` allows spend in columns whose names say nothing of cost, such as `tv`."""
    source = profile.source(bool(sales["geo"])) | {"national": bool(sales["geo"] and not profile.geo)}
    if profile.costs and _has("micros", profile.costs[0]):
        source["scale"] = 1e-6
    channel_column = _first(_CHANNEL, profile.texts)
    amounts = profile.costs or [name for name in profile.numbers if _has("amount|value", name)]
    if channel_column and amounts and len(profile.costs) <= 1:
        return source | {"channel_column": channel_column, "amount": amounts[0]}
    if len(profile.costs) == 1 and words(_stem(profile.costs[0], _COST + "|amount|micros")) in (
        "",
        words(profile.costs[0]),
    ):
        name = re.sub(r"[\W\d_]*\*.*", "", PurePosixPath(profile.file).stem) or "ads"
        return source | {"channels": {name: profile.costs[0]}}
    taken = [*sales.values(), *profile.controls, profile.geo]
    free = [name for name in profile.never_negative if name not in taken]
    columns = profile.costs or (_unnamed_media(free) if may_be_unnamed else [])
    if not columns:
        return None
    channels = {_stem(name, _COST): name for name in columns}
    channels = channels if len(channels) == len(columns) else {name: name for name in columns}
    exposures = {fold(_stem(name, _EXPOSURE)): name for name in free if _has(_EXPOSURE, name)}
    source |= {
        "channels": channels,
        "exposure": {name: exposures[fold(name)] for name in channels if fold(name) in exposures},
        "organic": {_stem(name, _EXPOSURE): name for name in free if _has("organic|newsletter", name)},
    }
    for measure in ("reach", "frequency"):
        found = {_stem(name, measure): name for name in free if _has(measure, name)}
        source[measure] = {name: column for name, column in found.items() if name in channels}
    return source


def _unnamed_media(names: list[str]) -> list[str]:
    numbered = [name for name in names if re.fullmatch(r"x\d+", fold(name))]
    other = f"{_NOT_MEDIA}|{_EXPOSURE}|{_RATE}|organic|newsletter"
    return numbered or [name for name in names if not _has(other, name) and not _first(_OUTCOMES, [name])]
