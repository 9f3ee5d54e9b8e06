"""The columns that tell two rows of one date apart, as a campaign or a product does."""

import re
from collections.abc import Mapping, Sequence

from ..tables import looks_numeric
from ..tables.names import words
from ..tables.vocabulary import CURRENCY, mentions, only

_IDENTIFIER = re.compile(
    r"\b(id|key|code|sku|ean|upc|asin|no|nr|number|zip|dma|hour)$"
    r"|^(campaign|product|item|store|shop|outlet|account|order|invoice|category|segment|region|geo|ad)(id)?$"
)
# These differ between a row and its correction, which must not make them two parts of a whole.
_REMARK = re.compile(
    r"\b(notes?|comments?|remarks?|status|version|revision|index|unnamed|synced|exported|export|updated|loaded"
    r"|modified|extracted)\b|^(row )?(no|nr|number)$"
)


def is_label(name: str, values: Sequence[str]) -> bool:
    if is_remark(name):
        return False
    return bool(_IDENTIFIER.search(words(name))) or not looks_numeric(values)


def is_currency(name: str) -> bool:
    return mentions(CURRENCY, name) and only(
        f"{CURRENCY}|account|advertiser|customer|code|codigo|de|la", name
    )


def is_remark(name: str) -> bool:
    return bool(_REMARK.search(words(name)))


def finest_labels(first_cells: Mapping[str, Sequence[str]], keys: list[str], labels: list[str]) -> list[str]:
    """Return the few labels that, with the `keys`, tell the first rows apart as well as all of them do."""

    def distinct(columns: list[str]) -> int:
        return len(set(zip(*(first_cells[column] for column in columns), strict=True)))

    # Exports go from coarse to fine, so of two that look alike the later is the better bet.
    ranked = sorted(labels, key=lambda name: (distinct([name]), bool(_IDENTIFIER.search(words(name)))))[::-1]
    chosen = ranked[:1]
    for name in ranked[1:]:
        if is_currency(name) or distinct([*keys, *chosen, name]) > distinct([*keys, *chosen]):
            chosen.append(name)
    return chosen
