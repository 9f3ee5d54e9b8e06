"""Drafts the spend of a file that has a column for each channel."""

import re
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from ...tables import fold
from ...tables import vocabulary as v
from ...tables.units import without_unit
from ...tables.vocabulary import mentions, only
from ..headers import ANY_COST, Meaning, subject
from ..wording import quoted
from .doubts import correlation
from .profile import Draft, Profile

_MATERIAL = 0.02  # of the spend that a file names
_MEASURES = {
    "exposure": (Meaning.EXPOSURE, v.EXPOSURE),
    "reach": (Meaning.ENGAGEMENT, "reach"),
    "frequency": (Meaning.ENGAGEMENT, "frequency"),
}


def wide_columns(profile: Profile, free: list[str], questions: list[str]) -> list[str]:
    """The columns that each hold a channel's spend. Any that may do so, without proof, is asked about."""
    kinds = {name: profile.meanings[name] for name in free if name not in profile.plain_costs}
    measured = {subject(name) for name in profile.named(Meaning.EXPOSURE)}
    named = [
        name
        for name, kind in kinds.items()
        if kind is Meaning.SPEND or (kind is Meaning.COST and _is_media_cost(name, measured))
    ]
    bare = [
        name
        for name, kind in kinds.items()
        if kind is Meaning.MEDIA and np.nanmax(profile.figures[name]) != 1
    ]
    columns = named or bare
    covered = {"", *map(subject, columns)}
    others = [name for name in kinds if name not in columns and subject(name) not in covered]
    doubtful = [name for name in others if _is_doubtful(profile, name, named, bare)]
    sums = profile.sums_among([*columns, *doubtful])
    columns = [name for name in columns if name not in sums]
    if doubtful := [name for name in doubtful if name not in sums]:
        questions.append(
            f"Is {quoted(doubtful, 30)} in {profile} money that was spent on media? List each that is under "
            "channels, and each other driver of sales under controls."
        )
    questions += _overlap_questions(profile, columns)
    questions += _gap_questions(profile, columns)
    questions += [] if named else _count_questions(profile, columns)
    return columns


def _is_media_cost(name: str, measured: set[str]) -> bool:
    return mentions(f"{v.MEDIA}|{v.ADVERTISING}|{v.CHANNEL}|{v.UNIT_PRICE}", re.sub(r"\d", " ", name)) or (
        subject(name) in measured
    )


def _is_doubtful(profile: Profile, name: str, named: list[str], bare: list[str]) -> bool:
    """Whether a column that is not drafted may be a channel all the same."""
    kind, values = profile.meanings[name], np.nan_to_num(profile.figures[name])
    # `Growth spend` reads as a rate, but its size may say otherwise.
    if kind is not Meaning.UNKNOWN and not (kind is Meaning.RATE and mentions(v.SPEND, name) and named):
        return kind in (Meaning.COST, Meaning.MEDIA) or (kind is Meaning.PLANNED and mentions(v.MEDIA, name))
    if named:  # Beside columns that say they are spend, a flag or a far smaller figure is none.
        spend = sum(np.nansum(profile.figures[column]) * profile.unit(column).size for column in named)
        return bool(values.sum() >= _MATERIAL * spend) and not profile.has_numbered_channels
    if bare or not (revenues := profile.named(Meaning.REVENUE)):
        return bool(bare)
    revenue = np.nan_to_num(profile.figures[revenues[0]])
    is_part_of_sales = correlation(values, revenue) > 0.8
    is_count = not (values % 1).any()
    return not is_count and bool(
        0.002 * revenue.sum() < values.sum() < revenue.sum() and not is_part_of_sales
    )


def _overlap_questions(profile: Profile, columns: list[str]) -> list[str]:
    """`TV net` beside `TV gross`, or `Total TV` beside some of its parts, may be the same money twice."""
    by_subject: dict[str, list[str]] = {}
    for name in columns:
        by_subject.setdefault(subject(name), []).append(name)
    groups = [names for names in by_subject.values() if len(names) > 1]
    for one, other in permutations(columns, 2):
        is_variant = set(subject(one).split()) < set(subject(other).split())
        if is_variant and correlation(profile.figures[one], profile.figures[other]) > 0.9:
            groups.append([one, other])
    for total in (name for name in columns if mentions(v.TOTAL, name)):
        inside = [
            name
            for name in columns
            if name != total and (profile.figures[name] <= profile.figures[total]).all()
        ]
        groups += [[total, *inside]] if inside else []
    return [
        f"Do {quoted(names)} in {profile} count the same money? If so, keep only one." for names in groups
    ]


def _gap_questions(profile: Profile, columns: list[str]) -> Iterator[str]:
    """Signs of spend that the channels leave out."""
    drafted = sum(np.nansum(profile.figures[name]) * profile.unit(name).size for name in columns)
    for name in profile.plain_costs if columns else ():
        if np.nansum(profile.figures[name]) * profile.unit(name).size > (1 + _MATERIAL) * drafted:
            yield (
                f'"{name}" in {profile} is more than {quoted(columns)} together. Is the rest media spend? '
                "If so, give it a column and a channel."
            )
    covered = set(map(subject, columns))
    for name in profile.named(Meaning.EXPOSURE) if columns else ():
        is_paid = mentions(v.MEDIA, name) and not mentions("e ?mail|sms", name)
        if is_paid and subject(name) not in covered:
            yield f'"{name}" in {profile} has no spend beside it. Add its spend, or list it under organic.'


def _count_questions(profile: Profile, columns: list[str]) -> Iterator[str]:
    """A bare `tv` that holds whole numbers, where other channels have cents, may be GRPs or impressions."""
    figures = {name: np.nan_to_num(profile.figures[name]) for name in columns}
    counts = [name for name, values in figures.items() if not (values % 1).any() and (values % 10).any()]
    if counts and any((values % 1).any() for values in figures.values()):
        yield (
            f"{quoted(counts)} in {profile} holds only whole numbers. Is it money? If it counts GRPs or "
            "impressions, list it under exposure, with the channel's spend under channels."
        )


def _wide(profile: Profile, columns: list[str]) -> Draft:
    channels = {_stem(name, ANY_COST + "|micros?" * (profile.unit(name).size < 1)): name for name in columns}
    channels = channels if len(channels) == len(columns) else {name: name for name in columns}
    source: Draft = {"channels": channels}
    for setting, (kind, words) in _MEASURES.items():
        found = {fold(_stem(name, words)): name for name in profile.named(kind)}
        source[setting] = {name: found[fold(name)] for name in channels if fold(name) in found}
    both = source["reach"].keys() & source["frequency"].keys()
    for setting in ("reach", "frequency"):
        source[setting] = {name: column for name, column in source[setting].items() if name in both}
    organic = [name for name in profile.named(Meaning.ORGANIC) if np.nanmin(profile.figures[name]) >= 0]
    return source | {
        "organic": {_stem(name, v.EXPOSURE): name for name in organic if not only("organic", name)}
    }


def _stem(name: str, choices: str) -> str:
    """`tv` for `tv_spend` or `Spend TV`."""
    stem = re.sub(r"[^\W_]+", lambda word: "" if only(choices, word[0]) else word[0], without_unit(name))
    stem = re.sub(r"_[SI]$|\(\s*\)", "", stem, flags=re.IGNORECASE)
    return " ".join(stem.split()).strip(" _-.:") or name


def wide_sources(profile: Profile, source: Draft, columns: list[str]) -> list[Draft]:
    """A source for each size of unit that the headers name, since a source has one `scale`."""
    source = source | _wide(profile, columns)
    sizes = {name: profile.unit(column).size for name, column in source["channels"].items()}
    parts: list[Draft] = []
    for size in dict.fromkeys(sizes.values()):
        own = {
            key: {name: column for name, column in source[key].items() if sizes[name] == size}
            for key in ("channels", *_MEASURES)
        }
        parts.append(
            source | own | {"scale": size if size != 1 else None} | ({"organic": {}} if parts else {})
        )
    return parts
