"""All the sources of a draft, and the questions that they leave open."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...tables.vocabulary import OUTCOME, only
from ..wording import quoted
from .doubts import Series, date_questions, figure_questions
from .profile import Draft, Profile
from .sales import controls_in, draft_sales, is_count
from .spend import draft_spend


@dataclass(frozen=True)
class Sources:
    sales: Draft
    spend: list[Draft]
    controls: list[Draft]
    counts: bool
    questions: list[str]

    def of(self, profile: Profile) -> list[Draft]:
        place = profile.file, profile.sheet
        return [
            own
            for own in (self.sales, *self.spend, *self.controls)
            if (own["file"], own.get("sheet")) == place
        ]


def draft_sources(profiles: Sequence[Profile]) -> Sources:
    questions: list[str] = []
    dated = [profile for profile in profiles if profile.dates]
    chosen, sales = draft_sales(dated, questions)
    spend = {profile: draft_spend(profile, sales, profile is chosen, questions) for profile in dated}
    controls = [
        profile.source(bool(sales.get("geo"))) | {"controls": names}
        for profile in dated
        if profile is not chosen
        if (names := [name for name in controls_in(profile) if name not in sales.get("controls", ())])
    ]
    counts = bool(
        chosen and sales["outcome"] and is_count(chosen, sales["outcome"]) and not sales["outcome_times"]
    )
    sources = Sources(
        sales, [source for own in spend.values() for source in own], controls, counts, questions
    )
    for profile in profiles:
        if sources.of(profile) or not any(f" {profile}" in question for question in questions):
            questions += _file_questions(profile, sources.of(profile), dated)
    questions += _sibling_questions([profile for profile in dated if spend[profile]])
    money = [Series.of(profile, column) for profile in dated for column in _spend_columns(spend[profile])]
    outcome = None
    if chosen and sales["outcome"]:
        outcome = Series.of(chosen, sales["outcome"], chosen.figures.get(sales["outcome_times"], 1))
    is_revenue = outcome is not None and not counts and not only(OUTCOME, outcome.column)
    questions += figure_questions(outcome, is_revenue, money)
    return sources


def _spend_columns(sources: list[Draft]) -> list[str]:
    return [
        name for own in sources for name in ([own["amount"]] if "amount" in own else own["channels"].values())
    ]


def _file_questions(profile: Profile, own: list[Draft], dated: Sequence[Profile]) -> Iterator[str]:
    if own:
        yield from date_questions(profile, own[0], dated)
        for source in own[1:]:
            source["week_label"] = own[0].get("week_label")
    elif profile.figures and (profile.dates or not profile.sheet):
        lack = f"none of {quoted(profile.figures)} was" if profile.dates else "no column of dates was"
        yield (
            f"What does {profile} hold? It is not used, as {lack} recognised. If it has sales, spend or controls, "
            "add a source for it."
        )


def _sibling_questions(profiles: Sequence[Profile]) -> Iterator[str]:
    for one, other in combinations(profiles, 2):
        shared = len(np.intersect1d(one.day, other.day))
        if one.table.header == other.table.header and 2 * shared < min(
            len(set(each.day)) for each in (one, other)
        ):
            yield (
                f"{one} and {other} have the same columns for different dates. Are they one export in parts? "
                "If so, give them one source whose file has a * that matches both."
            )
