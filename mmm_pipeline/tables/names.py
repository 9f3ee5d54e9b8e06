"""When two spellings are the same name."""

import re
import unicodedata
from collections.abc import Iterable

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\x1a\u200b\u200e\u200f\u2060\ufeff]")
_ESCAPE = re.compile(r"^'(?=[=+\-@\t\r])")
_SEPARATORS = re.compile(r"[\s_.\-]+")


def unescaped(text: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running a CSV cell as a formula."""
    return _ESCAPE.sub("", text)


def tidy(text: str) -> str:
    """Return the text as a person sees it: composed accents, no padding and nothing invisible."""
    return unicodedata.normalize("NFC", unescaped(_INVISIBLE.sub("", text))).strip()


def fold(text: str) -> str:
    """Return a key that is equal for texts that differ only in case, width or white space."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(text: str) -> str:
    """Return a key that is equal for `Week Start`, `week_start` and `weekStart`."""
    return _SEPARATORS.sub("", fold(text))


def words(text: str) -> str:
    """Return the text's words in lower case: `week start` for `Week-Start` or `weekStart`."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))))


def closest_spellings(name: str, names: Iterable[str]) -> list[str]:
    """Return those of `names` that spell `name`, under the strictest comparison that finds any."""
    names = list(names)
    for key in (tidy, fold, name_key):
        wanted = key(name)
        if found := [other for other in names if key(other) == wanted]:
            return found
    return []
