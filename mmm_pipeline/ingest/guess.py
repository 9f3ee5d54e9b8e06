"""Guesses what a file's columns hold, from their names and values."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from ..panel import Floats
from ..tables import Table, fold, holds_dates, looks_numeric, names_last_day, parse_numbers
from ..tables.names import words
from .header_units import scale_of, without_unit
from .sums import find_sums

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
_OTHER_COST = (
    r"goods|cogs|costs? of (sales|revenue)|(unit|product|operating) costs?|shipping|freight|fulfill?ment"
    r"|payroll|salary|salaries|wages|labou?r|staff|rent|overheads?|profit|margin"
)
_TOTAL = r"(grand |sub ?)?totals?|sum|all|overall|combined|summe|gesamt"
_ANY_MEDIA = r"media|marketing|ads?|advertising|paid|channels|weekly|daily|of"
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
    stem = re.sub(pattern, "", without_unit(name), flags=re.IGNORECASE)
    return " ".join(re.sub(r"\(\s*\)", "", stem).split()).strip(" _-.:") or name


def _is_called_total(name: str) -> bool:
    """True of `Total media spend`, but not of `Total TV spend`."""
    rest = re.sub(rf"\b({_TOTAL}|{_ANY_MEDIA}|{_COST})\b", "", words(without_unit(name)))
    return _has(_TOTAL, name) and not rest.strip()


@dataclass(frozen=True, eq=False)
class Profile:
    """A file's columns by kind. `file` is its path or glob in mmm.yaml."""

    file: str
    date: str | None
    numbers: list[str]
    texts: list[str]
    never_negative: dict[str, Floats]

    @classmethod
    def of(cls, file: str, table: Table) -> "Profile":
        table = table.take(np.arange(min(len(table), 5000)))
        filled = [
            name for name in table.columns if table.header.count(name) == 1 and any(table.cells[name].texts)
        ]
        numbers = [name for name in filled if looks_numeric(table.cells[name].texts)]
        dated = [name for name in filled if _has(_DATE, name) or name not in numbers]
        dates = sorted(
            (name for name in dated if holds_dates(table, name)),
            key=lambda name: (-len(table.cells[name].texts), not _has(_DATE, name)),
        )
        numbers = [name for name in numbers if name not in dates]
        values = {name: parse_numbers(table, name, decimal=".").values for name in numbers}
        return cls(
            file,
            next(iter(dates), None),
            numbers,
            [name for name in filled if name not in numbers and name not in dates],
            {name: own for name, own in values.items() if np.mean(own < 0) < 0.05},
        )

    @property
    def geo(self) -> str | None:
        return _first((_GEO,), self.texts + self.numbers)

    @property
    def controls(self) -> list[str]:
        return [name for name in self.numbers + self.texts if _has(_CONTROL, name) and name not in self.costs]

    @property
    def costs(self) -> list[str]:
        other = f"{_RATE}|{_OTHER_COST}|competitor"
        return [name for name in self.numbers if _has(_COST, name) and not _has(other, name)]

    @property
    def outcome(self) -> tuple[int, str] | None:
        """The likeliest outcome column, after a rank that is lower for a surer guess."""
        names = [
            name for name in self.numbers if name not in self.controls and not _has(f"{_RATE}|{_COST}", name)
        ]
        found = ((rank, _first((pattern,), names)) for rank, pattern in enumerate(_OUTCOMES))
        return next(((rank, name) for rank, name in found if name), None)

    def source(self, with_geo: bool) -> Draft:
        return {
            "file": self.file,
            "date": self.date,
            "week_label": "end" if names_last_day(self.date or "") else None,
            "geo": self.geo if with_geo else None,
        }

    def sums_among(self, names: list[str]) -> list[str]:
        return list(find_sums({name: own for name, own in self.never_negative.items() if name in names}))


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
        "scale": scale_of(outcome or ""),
        "population": _first(("^population$",), profile.numbers) if profile.geo else None,
        "controls": profile.controls,
    }


def is_count(outcome: str | None) -> bool:
    return bool(outcome and _first(_OUTCOMES[2:], [outcome]) and not _has("value|revenue|sales", outcome))


def guess_spend(profile: Profile, sales: Draft, may_be_unnamed: bool) -> Draft | None:
    """`may_be_unnamed` allows spend in columns whose names say nothing of cost, such as `tv`."""
    source = profile.source(bool(sales["geo"])) | {"national": bool(sales["geo"] and not profile.geo)}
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
    if not (columns := _spend_columns(profile, _unnamed_media(free) if may_be_unnamed else [])):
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


def _spend_columns(profile: Profile, unnamed: list[str]) -> list[str]:
    """Those named as costs, or else the unnamed ones, without the totals of either."""
    columns = profile.costs or unnamed
    if all(map(_is_called_total, columns)) and profile.sums_among([*columns, *unnamed]):
        columns = unnamed
    sums = profile.sums_among(columns)
    return [name for name in columns if name not in sums and not _is_called_total(name)] or columns


def by_scale(source: Draft) -> list[Draft]:
    """A spend source for each unit that the headers name, since a source has one `scale`."""
    if "amount" in source:
        return [source | {"scale": scale_of(source["amount"])}]
    scales = {name: scale_of(column) for name, column in source["channels"].items()}
    parts: list[Draft] = []
    for scale in dict.fromkeys(scales.values()):
        own = {
            key: {name: column for name, column in source.get(key, {}).items() if scales[name] == scale}
            for key in ("channels", "exposure", "reach", "frequency")
        }
        parts.append(source | own | {"scale": scale} | ({"organic": {}} if parts else {}))
    return parts


def _unnamed_media(names: list[str]) -> list[str]:
    numbered = [name for name in names if re.fullmatch(r"x\d+", fold(name))]
    other = f"{_NOT_MEDIA}|{_EXPOSURE}|{_RATE}|{_OTHER_COST}|organic|newsletter"
    return numbered or [name for name in names if not _has(other, name) and not _first(_OUTCOMES, [name])]
