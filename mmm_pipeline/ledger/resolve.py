"""Turns a row into an anchor that speaks of the panel's own channels and geos."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

from ..anchors import Anchor
from ..errors import InputError, suggest
from ..panel import Panel
from ..tables.names import closest_spellings
from .history import Period
from .rows import Row
from .rules import standard_error


def to_anchor(row: Row, panel: Panel, period: Period | None) -> Anchor:
    channels, problems = _names(row.text("channel"), panel.channels, "channel", "spend")
    geos: tuple[str, ...] = ()
    if not panel.is_national and row.text("geos"):
        geos, unknown = _names(row.text("geos"), panel.geos, "geo", "sales")
        problems += unknown
    if problems := problems or list(_mismatches(row, channels, panel)):
        raise InputError(*(f"{row.place}: {problem}" for problem in problems))
    is_paid = any(name in panel.paid for name in channels)
    return Anchor(
        id=row.id,
        channels=channels,
        metric=cast(Any, row.text("metric")),
        estimate=float(row.fields["estimate"]),
        se=standard_error(row.fields)[0],
        start=row.day("start"),
        end=row.day("end"),
        read_until=row.day("read_until"),
        spend_low=row.arms[0],
        spend_high=row.arms[1],
        spend=(row.number("spend") or None) if is_paid else None,
        recorded=cast(Any, row.text("recorded")),
        geos=geos,
        averaged_over=period and (max(period[0], panel.first_day), min(period[1], panel.last_day)),
        weight=row.number("weight"),
        widen=row.number("widen") or 1.0,
        carryover=row.number("carryover"),
        carryover_se=row.number("carryover_se"),
        known_on=row.day("known_on"),
        revision=row.revision,
        correlations=row.correlations,
    )


def split_names(text: str, known: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """The known names between the plus signs, in their own order, and the first few unknown ones.

    A name may hold a plus sign itself, as Canal+ does.
    """
    parts = text.split("+")
    longest = 1 + max(name.count("+") for name in known)
    exact, found, unknown = set(known), set(), []
    while parts:
        for count in range(min(longest, len(parts)), 0, -1):
            name = "+".join(parts[:count]).strip()
            if len(match := [name] if name in exact else closest_spellings(name, known)) == 1:
                found.add(match[0])
                break
        else:
            unknown.append(name[:100])
        parts = parts[count:] if len(unknown) < 5 else []
    return tuple(name for name in known if name in found), unknown


def as_in_data(text: str, known: Sequence[str]) -> str:
    """The names as the data spell them. A row that does not count may hold unknown ones, and is left alone."""
    found, unknown = split_names(text, known)
    return text if unknown else "+".join(found)


def _names(text: str, known: Sequence[str], kind: str, data: str) -> tuple[tuple[str, ...], list[str]]:
    found, unknown = split_names(text, known)
    return found, [
        f'{kind} "{name}" is not in the {data} data. '
        + ("Put + between several." if re.search("[,;|]", name) else suggest(name, known))
        for name in unknown
    ]


def _mismatches(row: Row, channels: tuple[str, ...], panel: Panel) -> Iterator[str]:
    is_paid, metric = any(name in panel.paid for name in channels), row.text("metric")
    if metric == "lift" and is_paid and not row.number("spend"):
        yield (
            "a lift on a paid channel needs spend, the money between the arms where the test ran. Fill it in."
        )
    if metric != "lift" and not is_paid:
        yield f"{row.text('channel')} has no spend, so it has no {metric}. Enter its result as lift."
    if len(channels) > 1 and "carryover" in row.fields:
        yield "a joint test cannot say whose carryover it saw. Leave carryover empty."
