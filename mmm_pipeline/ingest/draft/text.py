"""A draft as the text of mmm.yaml."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence

from ...config.project import QUESTIONS
from ..wording import listing
from .profile import Draft, Profile
from .sources import Sources

_REQUIRED = ("file", "date", "outcome")
_NO_SPEND = {"file": None, "date": None, "channels": {"tv": None}}
_OPTIONAL = """\
# margin: 0.4            # break-even ROAS is 1 / margin
# week_start: monday     # for daily data
# exclude_weeks: []      # weeks whose sales are missing or not to be trusted, as 2020-03-09 to 2020-06-28
# model:
#   holidays: US         # a country code
# plan:
#   weeks: 13            # the current plan is the latest 13 weeks of spend
#   max_move: 0.3        # per channel, against the current plan"""


def draft_lines(
    name: str, sources: Sources, anchors: str | None, profiles: Sequence[Profile]
) -> Iterator[str]:
    yield "# Drafted from the files' columns. Review each guess, then run: mmm check"
    if sources.questions:
        yield f"{QUESTIONS}:  # Settle each below, then delete it. Nothing runs while one is left."
        for question in sources.questions:
            yield "  - >-"
            yield from (
                f"    {line}"
                for line in textwrap.wrap(question, 110, break_long_words=False, break_on_hyphens=False)
            )
    yield f"name: {_scalar(name)}"
    yield "sales:"
    yield from _block(sources.sales, "  ", "  ")
    for heading, listed in (("spend", sources.spend or [_NO_SPEND]), ("controls", sources.controls)):
        yield from [f"{heading}:"] if listed else []
        for source in listed:
            yield from _block(source, "  - ", "    ")
    if sources.counts:
        yield "outcome_kind: count  # guess"
    yield f"anchors: {_scalar(anchors)}" if anchors else "# anchors: anchors.csv  # experiment results"
    yield _OPTIONAL
    for profile in profiles:
        used = {name for source in sources.of(profile) for value in source.values() for name in _names(value)}
        if unused := [_scalar(name) for name in [*profile.figures, *profile.texts] if name not in used]:
            yield f"# Not used from {' '.join(str(profile).split())}: {listing(unused, 60)}"


def _names(value: object) -> list[object]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]


def _block(source: Draft, first_indent: str, indent: str) -> Iterator[str]:
    for key, value in source.items():
        start = f"{first_indent if key == 'file' else indent}{key}:"
        if isinstance(value, dict) and value:
            yield f"{start}  # guess; name: column"
            yield from (f"{indent}  {_scalar(name)}: {_scalar(column)}" for name, column in value.items())
        elif isinstance(value, list) and value:
            yield f"{start}  # guess"
            yield from (f"{indent}  - {_scalar(name)}" for name in value)
        elif value or key in _REQUIRED:
            yield f"{start} {_scalar(value)}" + ("  # guess" if value and key != "file" else "")


def _scalar(value: object) -> str:
    if value is None or value == "":
        return " # TODO"
    is_plain = isinstance(value, str) and re.fullmatch(r"[^\W\d][\w ./()-]*(?<! )", value)
    if is_plain and str(value).lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
        return str(value)
    return json.dumps(value, ensure_ascii=False)
