"""Drafts the sources of spend."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np

from ...tables import vocabulary as v
from ...tables.vocabulary import first_named, mentions
from ..headers import Meaning, meaning, subject
from ..wording import quoted
from .profile import Draft, Profile
from .wide import wide_columns, wide_sources


def draft_spend(profile: Profile, sales: Draft, holds_sales: bool, questions: list[str]) -> list[Draft]:
    by_geo = bool(sales.get("geo"))
    source = profile.source(by_geo) | {"national": by_geo and not profile.geo}
    taken = {sales["outcome"], sales.get("outcome_times"), sales.get("population")} if holds_sales else set()
    free = [name for name in profile.meanings if name not in taken and _may_be_spend(profile, name)]
    costs = [name for name in profile.named(Meaning.SPEND, Meaning.COST) if np.nansum(profile.figures[name])]
    channel_column = _channel_column(profile)
    is_long = channel_column and costs and not all(mentions(v.MEDIA, name) for name in costs)
    if not is_long:
        costs = [name for name in costs if name in profile.plain_costs]
        if not (profile.is_ad_report and costs) and (columns := wide_columns(profile, free, questions)):
            return wide_sources(profile, source, columns)
    others = [name for name in free if profile.meanings[name] in (Meaning.AMOUNT, Meaning.PLANNED)]
    others = [name for name in others if not subject(name) and (channel_column or not holds_sales)]
    if not costs and not others:
        return []
    amount = _amount(profile, sorted(costs, key=len) or others, holds_sales and not channel_column, questions)
    scale = {"scale": size if (size := profile.unit(amount).size) != 1 else None}
    questions += _label_questions(profile, channel_column, amount)
    if channel_column:
        return [source | {"channel_column": channel_column, "amount": amount} | scale]
    return [source | {"channels": {_name_of_file(profile): amount}} | scale]


def _label_questions(profile: Profile, channel_column: str | None, amount: str) -> Iterator[str]:
    if channel_column:
        kinds = (Meaning.OTHER_COST, Meaning.REVENUE, Meaning.COUNT, Meaning.EXPOSURE)
        if odd := [
            text for text in profile.table.cells[channel_column].texts[:200] if meaning(text) in kinds
        ]:
            yield f"Is {quoted(odd)} in {profile} a channel? If not, leave it out with where_not."
        return
    labels = [
        name for name in profile.texts if name != profile.geo and len(profile.table.cells[name].texts) > 1
    ]
    if labels and not profile.is_ad_report and not mentions(v.MEDIA, _name_of_file(profile)):
        yield (
            f'Is all of {profile} one channel? If "{labels[0]}" names the channels, replace its channels with '
            f"channel_column: {labels[0]} and amount: {amount}."
        )


def _may_be_spend(profile: Profile, name: str) -> bool:
    values = profile.figures[name]
    return bool((np.mean(values < 0) < 0.05 and np.nansum(values) > 0) or profile.meanings[name].is_cost)


def _channel_column(profile: Profile) -> str | None:
    """It is called so, or most of its values are the names of channels."""
    if named := first_named(v.CHANNEL, profile.texts):
        return named
    for name in profile.texts if not profile.has_campaigns else ():
        labels = set(profile.table.cells[name].texts)
        if 1 < len(labels) <= 40 and np.mean([mentions(v.MEDIA, label) for label in labels]) > 0.5:
            return name
    return None


def _amount(profile: Profile, candidates: list[str], beside_sales: bool, questions: list[str]) -> str:
    """The one column of money in a file whose headers name no channel."""
    amount, *rivals = candidates
    values = profile.figures[amount] * profile.unit(amount).size
    rivals = [
        name
        for name in rivals
        if not np.allclose(profile.figures[name] * profile.unit(name).size, values, 1e-3, equal_nan=True)
    ]
    may_be_goods = profile.meanings[amount] is Meaning.COST and not mentions(v.ADVERTISING, amount)
    if rivals:
        questions.append(
            f"Which is what was spent in {profile}: {quoted([amount, *rivals])}? Name it under spend."
        )
    elif not profile.meanings[amount].is_cost or (may_be_goods and beside_sales):
        questions.append(
            f'Is every row of "{amount}" in {profile} money that was spent on media? If only some are, choose '
            "them with where. If none is, remove that source."
        )
    return amount


def _name_of_file(profile: Profile) -> str:
    stem = profile.sheet or PurePosixPath(profile.file).stem
    return re.sub(r"[\W\d_]*\*.*", "", stem) or "ads"
