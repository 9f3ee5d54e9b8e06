"""Each anchor beside the model that has not seen it, and beside the other tests of its channel."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...anchors import Anchor
from ...model import Fit
from ...panel import Floats
from ...results import Check
from ..roas import summarise
from .variants import Variant

_FALSE_ALARMS = 0.05
_SHOWN = 10


def alarm_level(comparisons: int) -> float:
    """The |z| that one run in twenty passes by chance, in any of its comparisons."""
    return float(ndtri(1 - _FALSE_ALARMS / 2 / max(comparisons, 3)))


def leave_one_out(fit: Fit, predicted: Floats, without: Sequence[Variant], interval: float) -> pd.DataFrame:
    rows = []
    for index, (anchor, variant) in enumerate(zip(fit.anchors, without, strict=True)):
        se = fit.effective_se(anchor)
        refitted = variant.draws is None
        unseen = variant.fit.predict_anchors([anchor])[:, 0] if refitted else predicted[variant.draws, index]
        # Predictions are skewed, so the spread that counts is the one on the result's side.
        low, middle, high = np.quantile(unseen, [0.025, 0.5, 0.975])
        spread = (high - middle if anchor.estimate > middle else middle - low) / ndtri(0.975)
        rows.append(
            {
                "id": anchor.id,
                "channel": "+".join(anchor.channels),
                "metric": anchor.metric,
                "estimate": anchor.estimate,
                "se": se,
                **summarise("predicted", predicted[:, index], interval),
                **summarise("predicted_without", unseen, interval),
                "z": (anchor.estimate - middle) / np.hypot(se, spread),
                "weight": unseen.var() / (unseen.var() + se**2),
                "pareto_k": variant.pareto_k,
                "method": variant.method,
            }
        )
    predictions = [name + end for name in ("predicted", "predicted_without") for end in ("", "_low", "_high")]
    kinds = (
        dict.fromkeys(["id", "channel", "metric"], "str")
        | dict.fromkeys(["estimate", "se", *predictions, "z", "weight", "pareto_k"], "float64")
        | {"method": "str"}
    )
    table = pd.DataFrame(rows, columns=list(kinds)).astype(kinds)
    return table.assign(conflict=table["z"].abs() > alarm_level(len(table)))


def disagreeing_pairs(fit: Fit, unanchored: Fit) -> pd.DataFrame:
    """Tests of the same channels, once the model has allowed for their dates, arms and reads."""
    anchors, rows = fit.anchors, []
    pairs = [
        (i, j) for i, j in combinations(range(len(anchors)), 2) if anchors[i].channels == anchors[j].channels
    ]
    if pairs:
        expected = unanchored.thin(400).predict_anchors(anchors)
        results = [
            _as_return(anchor, fit.effective_se(anchor), expected[:, i]) for i, anchor in enumerate(anchors)
        ]
    for i, j in pairs:
        (first, first_se, first_expected), (second, second_se, second_expected) = results[i], results[j]
        low, ratio, high = np.quantile(first_expected / second_expected, [0.16, 0.5, 0.84])
        z = (first - ratio * second) / np.linalg.norm(
            [first_se, ratio * second_se, (high - low) / 2 * second]
        )
        if abs(z) > alarm_level(len(pairs)):
            rows.append((anchors[i].id, anchors[j].id, "+".join(anchors[i].channels), z))
    kinds = {"first": "str", "second": "str", "channel": "str", "z": "float64"}
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)


def conflict_check(audit: pd.DataFrame, pairs: pd.DataFrame) -> Check:
    problems = [
        f'Anchor "{row.id}" measured {row.estimate:,.4g} ± {row.se:,.3g}, but the model without it expects '
        f"{row.predicted_without:,.4g} (z = {row.z:.1f})."
        for row in audit[audit["conflict"]].head(_SHOWN).itertuples()
    ]
    problems += [
        f'"{row.first}" and "{row.second}" disagree about {row.channel} (z = {row.z:.1f}).'
        for row in pairs.head(_SHOWN).itertuples()
    ]
    if problems:
        problems.append(
            "Check these results. Widen or retire one that does not carry over to today, or test again."
        )
    return Check.of(
        "anchor_conflict", problems, "No anchor is in conflict with the model or with another test."
    )


def _as_return(anchor: Anchor, se: float, expected: Floats) -> tuple[float, float, Floats]:
    """The result, its error and its prediction, on a scale that grows with the channel's effect."""
    if anchor.metric == "cpa":
        return 1 / anchor.estimate, se / anchor.estimate**2, 1 / expected
    return anchor.estimate, se, expected
