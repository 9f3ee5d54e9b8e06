"""The unit at the end of a header, as in `TV spend (£k)`."""

import re

from ..tables.names import words

_CURRENCY = r"(?:(?:us|a|c|nz)?[$£€¥₹]|usd|eur|gbp|jpy|inr|chf|cad|aud|nzd|sek|nok|dkk|pln|brl|mxn)"
_THOUSANDS = r"(?:k|['\u2019]?000['\u2019]?s?|thousands?)"
_MILLIONS = r"(?:mn|mm|mio|millions?)"
_SIZE = rf"(?:{_THOUSANDS}|{_MILLIONS}|m)"
# An m without a currency may as well stand for mobile or men.
_UNIT = re.compile(
    rf"(?:[\s_,]+|\s*[(\[])(?:in )?({_CURRENCY} ?{_SIZE}?|{_SIZE} ?{_CURRENCY}|{_THOUSANDS}|{_MILLIONS})[)\]]?$",
    re.IGNORECASE,
)


def without_unit(header: str) -> str:
    return header[: found.start()] if (found := _unit(header)) else header


def scale_of(header: str) -> float | None:
    """The factor that turns the column's figures into whole units, if it needs one."""
    if "micros" in words(header).split():
        return 1e-6
    found = _unit(header)
    size = re.sub(_CURRENCY, "", found[1].lower()).strip() if found else ""
    return None if not size else 1_000 if re.fullmatch(_THOUSANDS, size) else 1_000_000


def _unit(header: str) -> re.Match[str] | None:
    """A last letter outside brackets, as in `channel_k`, is part of the name."""
    found = _UNIT.search(header)
    return None if found and len(found[1]) == 1 and found[0][-1].isalpha() else found
