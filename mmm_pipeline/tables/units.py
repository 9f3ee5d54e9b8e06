"""Currencies, and the unit in a header such as `TV spend (£k)`."""

import re
import unicodedata
from dataclasses import dataclass

from .names import words
from .vocabulary import AMOUNT, COST, REVENUE, SALES, SPEND, mentions

_DOLLARS = "USD CAD AUD NZD SGD HKD MXN"
_CODES = f"{_DOLLARS} EUR GBP JPY CNY INR CHF SEK NOK DKK PLN CZK HUF BRL ZAR KRW TRY AED"
_SIGNS = {
    **{"US$": "USD", "CA$": "CAD", "C$": "CAD", "AU$": "AUD", "A$": "AUD", "NZ$": "NZD", "HK$": "HKD"},
    **{"MX$": "MXN", "S$": "SGD", "R$": "BRL", "$": _DOLLARS, "€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW"},
    **{"¥": "JPY CNY", "円": "JPY", "元": "CNY", "RMB": "CNY", "₺": "TRY", "ZŁ": "PLN", "KČ": "CZK"},
    **{"KR": "SEK NOK DKK", "RS": "INR"},
}
CURRENCY_SIGN = "|".join(
    [r"(?:US|CA|AU|NZ|HK|MX|[ACRS])?\$|[£¥¤\u20a0-\u20c0円元]", *_CODES.split(), r"RMB|kr\.?|zł|Kč|Rs\.?"]
)

_THOUSANDS = r"(?:k|['\u2019]?000['\u2019]?s?|thousands?|tsd\.?|miles|milliers)"
_MILLIONS = r"(?:mn|mm|mio\.?|millions?|millones)"
_SIZE = rf"(?:{_THOUSANDS}|{_MILLIONS}|m)"
_MONEY = rf"(?:{CURRENCY_SIGN})"
# An m without a currency may as well stand for mobile or men.
_UNIT = re.compile(
    rf"(?:^|[\s_,]+|\s*[(\[])(?:in |en )?"
    rf"({_MONEY} ?{_SIZE}?|(?:{_SIZE}|t(?=€|eur)) ?{_MONEY}|{_THOUSANDS}|{_MILLIONS})[)\]]?$",
    re.IGNORECASE,
)
_FRACTIONS = {"micro": 1e-6, "micros": 1e-6, "microcurrency": 1e-6, "cents": 0.01, "pence": 0.01}


@dataclass(frozen=True)
class Unit:
    """`currency` is as the file writes it. `size` turns the figures into whole units."""

    currency: str = ""
    size: float = 1


def same_currency(one: str, other: str) -> bool:
    """Return whether they can be one currency: `$` is USD or CAD, and an unstated currency can be any."""
    return not (one and other) or bool(_codes(one) & _codes(other))


def _codes(sign: str) -> set[str]:
    sign = sign.upper().rstrip(".")
    return set(_SIGNS.get(sign, sign).split())


def unit_of(header: str) -> Unit:
    found = _unit(header)
    written = found[1] if found else ""
    sign = re.search(r"[$£€¥₹]", header) if not found else re.search(_MONEY, written, re.IGNORECASE)
    size = re.sub(_MONEY, "", written, flags=re.IGNORECASE).strip().lower()
    factor = 1 if not size else 1_000 if re.fullmatch(f"{_THOUSANDS}|t", size) else 1_000_000
    fraction = re.search(rf"\b({'|'.join(_FRACTIONS)})( dollars?| currency| \w{{3}})?$", words(header))
    # Without a word for money, as in `influencers_micro`, the word names the channel.
    if fraction and mentions(f"{SPEND}|{COST}|{AMOUNT}|{REVENUE}|{SALES}", header):
        return Unit(sign[0] if sign else "", _FRACTIONS[fraction[1]])
    return Unit(sign[0] if sign else "", factor)


def without_unit(header: str) -> str:
    return found.string[: found.start()] if (found := _unit(header)) else header


def _unit(header: str) -> re.Match[str] | None:
    """Return the unit in the text. Letters outside brackets, as in `channel_k` or `sales_kr`, are part of the name."""
    found = _UNIT.search(unicodedata.normalize("NFKC", header))
    is_name = (
        found and len(found[1]) <= 2 and found[1].isalpha() and found[1].isascii() and found[0][-1].isalpha()
    )
    return None if is_name else found
