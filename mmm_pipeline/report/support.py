"""What each channel's estimate rests on: a test, history, or a prior."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from ..config import Settings
from ..ledger.resolve import split_names

EVIDENCE_TABLES = ("prior_posterior", "evidence", "anchors", "anchor_conflicts")

# Under this much narrowing, the prior holds more than half of the posterior's precision.
_PRIOR_PREVAILS = 1 - 0.5**0.5
_WEAK_WEIGHT = 0.25


class Support(NamedTuple):
    """`condition` is what a reader must trust for the model's own certainty to mean anything."""

    label: str
    meaning: str
    condition: str = ""


TEST = Support("a test", "An experiment measured it.")
OLD_TEST = Support("an old test", "An experiment measured it, but long ago.")
DISPUTED = Support(
    "a disputed test",
    "Its experiment conflicts with the other evidence, so one of them is wrong.",
    "the disputed test",
)
WEAK_TEST = Support("history and a weak test", "Its experiment was too imprecise to count for much.")
HISTORY = Support("history alone", "No experiment has checked it, and history can mistake demand for media.")
HISTORY_AND_PRIOR = Support(
    "history and your prior", "No experiment has checked it. The range in mmm.yaml steers the estimate."
)
OWN_PRIOR = Support(
    "your prior", "The range that you set in mmm.yaml counts for more than the data.", "your priors"
)
DEFAULT_PRIOR = Support(
    "a default prior",
    "The data say almost nothing of it, so it is an assumption.",
    "the default priors",
)
UNMEASURED = Support("no evidence", "It has run too little to show an effect.", "the default priors")


def supports(tables: Mapping[str, pd.DataFrame], settings: Settings) -> dict[str, Support]:
    """By paid channel. Of a run's tables it needs `plan`, and reads the EVIDENCE_TABLES where they are present."""
    plan, learned = tables["plan"], _by_channel(tables.get("prior_posterior"), "parameter == 'roas'")
    stale = _by_channel(tables.get("evidence"), "label == 'stale'")
    tests = live_tests(tables, plan["channel"].tolist())

    def of(channel: str, evidence: str) -> Support:
        own_prior, taught = settings.model.prior_of("roas", channel), learned.get(channel, {})
        # A prior that is one fixed value has no row.
        if own_prior and taught.get("narrowing", 0) < _PRIOR_PREVAILS:
            return OWN_PRIOR
        if evidence == "unmeasured":
            return UNMEASURED
        if evidence == "tested":
            if any(test["conflict"] for test in tests[channel]):
                return DISPUTED
            if tests[channel] and sum(test["weight"] for test in tests[channel]) < _WEAK_WEIGHT:
                return WEAK_TEST
            return OLD_TEST if channel in stale else TEST
        if own_prior:
            return HISTORY_AND_PRIOR
        return HISTORY if taught.get("learned", True) else DEFAULT_PRIOR

    return {row.channel: of(row.channel, row.evidence) for row in plan.itertuples()}


def live_tests(tables: Mapping[str, pd.DataFrame], channels: list[str]) -> dict[str, list[dict[str, Any]]]:
    """Each channel's live rows of `anchors`. `conflict` is also set on the two of a pair that disagree."""
    anchors, pairs = tables.get("anchors"), tables.get("anchor_conflicts")
    disagreeing = set() if pairs is None else {*pairs["first"], *pairs["second"]}
    found: dict[str, list[dict[str, Any]]] = {channel: [] for channel in channels}
    for row in [] if anchors is None else anchors[anchors["status"] == "live"].to_dict("records"):
        for channel in split_names(row["channel"], channels)[0]:
            found[channel].append(row | {"conflict": row["conflict"] or row["id"] in disagreeing})
    return found


def _by_channel(frame: pd.DataFrame | None, query: str) -> dict[str, dict[str, Any]]:
    return {} if frame is None else frame.query(query).set_index("channel").to_dict("index")
