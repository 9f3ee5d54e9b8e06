"""What a header says that its column of figures holds."""

import re
from enum import Enum
from functools import lru_cache

from ..tables import vocabulary as v
from ..tables.units import without_unit
from ..tables.vocabulary import mentions, only, plain, without

ANY_COST = f"{v.SPEND}|{v.COST}"
_FILLER = (
    rf"{v.TOTAL}|{v.ADVERTISING}|{v.AMOUNT}|{v.CURRENCY}|metrics|micros?|microcurrency|cents|pence|dollars?|local"
    rf"|advertiser|adv|account|converted|billable|{v.NET}|{v.GROSS}|{v.ACTUAL}|weekly|daily|in|of|de|en|totales"
)
_PERIOD = re.compile(rf"\b({v.PER}) ({v.DAY}|{v.WEEK}|{v.MONTH})\b|\bpay per click\b")


class Meaning(Enum):
    """Each value completes the sentence "This column is"."""

    SPEND = "spend"
    COST = "a cost"
    PLANNED = "a budget or a plan"
    RATE = "a rate or an average"
    DERIVED = "a running total, a lag or another derived figure"
    OTHER_COST = "a cost other than media"
    REVENUE = "revenue"
    COUNT = "a count of customers or orders"
    EXPOSURE = "exposure"
    ENGAGEMENT = "a response to media"
    ORGANIC = "unpaid media"
    CONTROL = "a control"
    COUNTER = "a number of a row or a date"
    MEDIA = "named after a channel"
    TOTAL = "a total"
    AMOUNT = "an amount"
    UNKNOWN = "not recognised"

    @property
    def is_cost(self) -> bool:
        return self in (Meaning.SPEND, Meaning.COST)


# The first that fits decides, so that `Cost of goods` is no media cost and `Sales target` no revenue.
_BY_WORD = (
    (Meaning.CONTROL, r"control|competitors?"),
    (Meaning.RATE, v.RATE),
    (Meaning.DERIVED, v.DERIVED),
    (Meaning.PLANNED, v.PLANNED),
    (Meaning.OTHER_COST, v.OTHER_COST),
    (Meaning.SPEND, v.SPEND),
    (Meaning.COST, rf"{v.COST}|\w+kosten"),
    (Meaning.ENGAGEMENT, v.ENGAGEMENT),
    (Meaning.CONTROL, v.CONTROL),
    (Meaning.REVENUE, rf"({v.COUNT}|order|purchase) ({v.AMOUNT})|{v.REVENUE}"),
    (Meaning.COUNT, v.COUNT),
    (Meaning.REVENUE, v.SALES),
    (Meaning.ORGANIC, v.ORGANIC),
    (Meaning.EXPOSURE, v.EXPOSURE),
    (Meaning.RATE, v.UNIT_PRICE),
)
# Robyn marks its columns with these endings.
_BY_ENDING = {"_S": Meaning.SPEND, "_I": Meaning.EXPOSURE}


@lru_cache(2**13)
def meaning(header: str) -> Meaning:
    name = without_unit(header)
    text = _PERIOD.sub(" ", plain(name))
    if _is_ratio(name, text):
        return Meaning.CONTROL if mentions(v.CONTROL, text) and not mentions(ANY_COST, text) else Meaning.RATE
    for kind, choices in _BY_WORD:
        if mentions(choices, text):
            is_level = kind is Meaning.RATE and mentions(v.CONTROL, text) and not mentions(ANY_COST, text)
            return Meaning.CONTROL if is_level else kind
    if name[-2:].upper() in _BY_ENDING:
        return _BY_ENDING[name[-2:].upper()]
    if only(v.OUTCOME, name):
        return Meaning.REVENUE
    if mentions(v.MEDIA, name) and only(f"{v.MEDIA}|{v.MEDIA_QUALIFIER}|{v.ADVERTISING}|{v.TOTAL}", name):
        return Meaning.MEDIA
    if only(rf"{v.COUNTER}|of|in|iso|fiscal|\d+", name) or mentions("id$", name) or name == "#":
        return Meaning.COUNTER
    if mentions(v.TOTAL, name) and not subject(name):
        return Meaning.TOTAL
    return Meaning.AMOUNT if only(v.AMOUNT, name) else Meaning.UNKNOWN


def _is_ratio(name: str, text: str) -> bool:
    """True of `Cost / conv.` and `Revenue per order`, but not of `TV/radio cost`."""
    above, slash, _ = name.partition("/")
    divided = bool(slash) and mentions(f"{ANY_COST}|{v.AMOUNT}|{v.REVENUE}|{v.SALES}|{v.COUNT}", above)
    return divided or "%" in name or mentions(rf"\w+ ({v.PER}) \w+", text)


def subject(header: str) -> str:
    """What a column of money is about: `tv` for `Net TV spend (£k)`, and nothing for `Amount spent`."""
    return without(f"{ANY_COST}|{v.PLANNED}|{v.EXPOSURE}|{_FILLER}|[si]$", without_unit(header))
