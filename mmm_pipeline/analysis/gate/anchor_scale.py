"""New anchors against the model: a result can disagree with history, but hardly by an order of magnitude."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from ...anchors import Anchor
from ...ingest.wording import amount
from ...ledger.record import CONFIRM
from ...results import Check

ANCHOR_SCALE = "anchor_scale"
# History flatters media, so a test is believed further below its prediction than above it.
_TIMES_ABOVE, _TIMES_BELOW = 2.5, 8.0
# It must also lie this many times beyond the interval of the model that has not seen it.
_PAST_HIGH, _PAST_LOW = 1.5, 3.0
_CLEARLY = 1.96
# Field experiments seldom find an effect of this many errors. A digit too many does.
_TOO_SURE, _TIMES_ABOVE_IF_SURE = 25.0, 1.5
_TIMES_EDITED = 3.0


def anchor_scale_check(
    audit: pd.DataFrame, unconfirmed: Sequence[Anchor], published: Sequence[Anchor]
) -> Check:
    """`audit` is the table `anchor_audit`, and `published` has the anchors of the published run."""
    rows, before = audit.set_index("id"), {anchor.id: anchor for anchor in published}
    problems = [
        problem
        for anchor in unconfirmed
        for problem in _out_of_scale(anchor, rows.loc[anchor.id], before.get(anchor.id))
    ]
    if problems:
        problems.append(CONFIRM)
    return Check.of(ANCHOR_SCALE, problems, "No new anchor is far out of scale with the model.", "fail")


def _out_of_scale(anchor: Anchor, audit: Any, before: Anchor | None) -> Iterator[str]:
    """Results are compared as returns, so a CPA is turned over."""
    power = -1 if anchor.metric == "cpa" else 1
    result, expected, naive = (
        x**power for x in (anchor.estimate, audit["predicted_without"], audit["predicted_naive"])
    )
    error = (anchor.se or 0) * (result**2 if power < 0 else 1)
    high = max(audit["predicted_without_low"] ** power, audit["predicted_without_high"] ** power)
    low = min(audit["predicted_without_low"] ** power, audit["predicted_without_high"] ** power)
    found = f'Anchor "{anchor.id}" has {anchor.result}'
    against = f"where history and the other tests expect about {amount(audit['predicted_without'])}"
    too_sure = result > _TOO_SURE * error > 0 and result > _TIMES_ABOVE_IF_SURE * min(expected, naive)
    above = result - _CLEARLY * error > max(_TIMES_ABOVE * max(expected, naive), _PAST_HIGH * high)
    below = result + _CLEARLY * error < min(min(expected, naive) / _TIMES_BELOW, low / _PAST_LOW)
    if too_sure or above or below:
        digits = "many" if anchor.estimate > audit["predicted_without"] else "few"
        yield f"A result seems to have a digit too {digits}, or the wrong unit. {found}, {against}."
    elif before and _is_mistyped_edit(anchor, before, audit["predicted_without"]):
        yield f"An edit seems to be mistyped. {found}, and had {before.result} in the published run."


def _is_mistyped_edit(anchor: Anchor, before: Anchor, expected: float) -> bool:
    """Whether the result has been multiplied or divided, and has not thereby come close to what was expected."""
    if anchor.metric != before.metric or min(anchor.estimate, before.estimate) <= 0:
        return False

    def apart(one: float, other: float) -> float:
        return max(one / other, other / one)

    rescaled = anchor.spend / before.spend if anchor.metric == "lift" and anchor.spend and before.spend else 1
    was = before.estimate * rescaled
    corrected = apart(anchor.estimate, expected) * _TIMES_EDITED < apart(was, expected)
    return apart(anchor.estimate, was) > _TIMES_EDITED and not corrected
