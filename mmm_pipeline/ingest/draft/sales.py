"""Drafts the source of the outcome, and the controls."""

from collections.abc import Sequence

import numpy as np

from ...tables import vocabulary as v
from ...tables.units import without_unit
from ...tables.vocabulary import mentions, only
from ..controls import MAX_LEVELS
from ..headers import Meaning, meaning
from ..wording import listing
from .doubts import correlation
from .profile import Draft, Profile

_WHOLE = rf"{v.REVENUE}|{v.SALES}|{v.OUTCOME}|{v.COUNT}|{v.AMOUNT}|{v.TOTAL}|{v.NET}|{v.GROSS}"
_WHOLE += rf"|totales|totais|weekly|daily|sold|vendidas|of|de|number|{v.PER}|{v.WEEK}|{v.DAY}"


def draft_sales(profiles: Sequence[Profile], questions: list[str]) -> tuple[Profile | None, Draft]:
    """The file that holds the outcome, if one can be told, and its source."""
    own = [profile for profile in profiles if not _claims_its_outcome(profile)]
    # Sales that stand beside one unnamed cost may be only those of that platform.
    apart = [
        each for each in own if each.named(Meaning.REVENUE, Meaning.COUNT) and not _is_one_platform(each)
    ]
    own = apart or own
    found = [profile for profile in own if profile.named(Meaning.REVENUE) or _value_per_unit(profile)]
    found = found or [profile for profile in own if profile.named(Meaning.COUNT)]
    if not found:
        return _unknown_outcome(profiles, own, questions)
    profile = found[0]
    outcome, *rivals = _outcomes(profile)
    named = [f'"{name}" in {profile}' for name in (outcome, *rivals)]
    named += [f'"{_outcomes(other)[0]}" in {other}' for other in found[1:]]
    if len(named) > 1:
        questions.append(
            f"Which is the outcome: {listing(named, 8)}? Set file and outcome under sales to it."
        )
    elif _may_be_a_part(outcome) or (_is_one_platform(profile) and len(profiles) > 1):
        questions.append(f"Is {named[0]} the whole business's outcome? If not, correct outcome under sales.")
    return profile, profile.source(True) | {
        "outcome": outcome,
        "outcome_times": _value_per_unit(profile) if is_count(profile, outcome) else None,
        "scale": size if (size := profile.unit(outcome).size) != 1 else None,
        "population": profile.table.find("population") if profile.geo else None,
        "controls": controls_in(profile, outcome),
    }


def is_count(profile: Profile, outcome: str) -> bool:
    return profile.meanings[outcome] is Meaning.COUNT


def _is_one_platform(profile: Profile) -> bool:
    return bool(profile.plain_costs) and profile.plain_costs == profile.named(
        Meaning.SPEND, Meaning.COST, Meaning.MEDIA
    )


def _may_be_a_part(outcome: str) -> bool:
    """True of `google_revenue` and `sales_index`."""
    return mentions(v.MEDIA, outcome) or not (_is_whole(outcome) or mentions(v.REVENUE, outcome))


def _claims_its_outcome(profile: Profile) -> bool:
    """Beside a cost by campaign or channel, sales are the business's own only if each row repeats them."""
    dates, outcomes = len(np.unique(profile.day)), profile.named(Meaning.REVENUE, Meaning.COUNT)
    is_split = profile.is_ad_report or (profile.plain_costs and v.first_named(v.CHANNEL, profile.texts))
    if not is_split or not outcomes:
        return bool(is_split)
    places = [profile.day.tolist(), *([profile.table.text(profile.geo)] if profile.geo else [])]
    figures = np.nan_to_num(profile.figures[outcomes[0]])
    is_copied = len(set(zip(*places, figures, strict=True))) == len(set(zip(*places, strict=True)))
    return not (is_copied and len(profile.day) > 1.5 * dates and not profile.has_campaigns)


def _unknown_outcome(
    profiles: Sequence[Profile], own: Sequence[Profile], questions: list[str]
) -> tuple[Profile | None, Draft]:
    claimed = [
        f'"{name}" in {profile}'
        for profile in profiles
        for name in profile.named(Meaning.REVENUE, Meaning.COUNT)
    ]
    if profiles:
        doubt = f" {listing(claimed, 3)} may be only what the ads claim." if claimed else ""
        questions.append(f"Which column holds the business's sales?{doubt} Set file and outcome under sales.")
    without_spend = [each for each in own if not each.named(Meaning.SPEND, Meaning.COST, Meaning.MEDIA)]
    likely = without_spend or own
    profile = likely[0] if len(likely) == 1 else None
    return profile, (profile.source(True) if profile else {"file": None, "date": None}) | {"outcome": None}


def _value_per_unit(profile: Profile) -> str | None:
    """Meridian's layout gives conversions and the value of one in place of revenue."""
    if profile.named(Meaning.REVENUE) or len(profile.named(Meaning.COUNT)) != 1:
        return None
    return next(
        (name for name in profile.figures if only("(revenue|value) per (conversion|order|kpi)", name)), None
    )


def _is_whole(name: str) -> bool:
    return only(_WHOLE, without_unit(name))


def _outcomes(profile: Profile) -> list[str]:
    """The likeliest column, then any that could as well be meant."""
    names = profile.named(Meaning.REVENUE) or profile.named(Meaning.COUNT)
    if sums := profile.sums_among([*names, *profile.named(Meaning.TOTAL)]):
        names = [name for name in names if _is_whole(name)] or sums[-1:]
    whole = [name for name in names if _is_whole(name)]

    def rank(name: str) -> tuple[bool, bool, bool]:
        # A shop's report has gross, net and total sales. Net sales are without returns, tax and shipping.
        return not mentions(v.NET, name), mentions(v.GROSS, name), not mentions(v.REVENUE, name)

    return [name for name in whole if rank(name) == min(map(rank, whole))] or names


def controls_in(profile: Profile, outcome: str | None = None) -> list[str]:
    """Without those that are part of the outcome's own arithmetic, as a shop's discounts are."""
    if profile.is_ad_report:
        return []
    texts = [name for name in profile.texts if meaning(name) is Meaning.CONTROL]
    texts = [name for name in texts if len(profile.table.cells[name].texts) <= MAX_LEVELS]
    names = [name for name in profile.named(Meaning.CONTROL) if not _follows(profile, name, outcome)]
    if any(mentions(v.GROSS, name) for name in profile.named(Meaning.REVENUE)):
        names = [name for name in names if not only("discounts|rabatte|descuentos|remises", name)]
    return names + texts


def _follows(profile: Profile, name: str, outcome: str | None) -> bool:
    return outcome is not None and abs(correlation(profile.figures[name], profile.figures[outcome])) > 0.98
