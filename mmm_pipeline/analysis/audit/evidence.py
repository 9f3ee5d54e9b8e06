"""What stands behind each channel's estimate, and whether each test was read for long enough."""

import numpy as np
import pandas as pd

from ...anchors import Anchor
from ...model import Fit
from ...results import Check

FULL_READ = 0.8
_ENOUGH_TESTS = 3


def evidence_table(fit: Fit, stale_after_weeks: int) -> pd.DataFrame:
    last_day, rows = fit.panel.last_day, []
    for channel in fit.panel.channels:
        reads = [
            anchor.last_read or (anchor.averaged_over[1] if anchor.averaged_over else last_day)
            for anchor in fit.anchors
            if channel in anchor.channels
        ]
        age = (last_day - max(reads)).days // 7 if reads else np.nan
        if reads:
            label = "stale" if age > stale_after_weeks else "tested"
        else:
            label = "unmeasured" if channel in fit.unmeasured else "observational"
        rows.append((channel, label, len(reads), max(reads, default=None), age))
    table = pd.DataFrame(rows, columns=["channel", "label", "tests", "last_read", "age_weeks"])
    return table.astype({"last_read": "datetime64[s]", "age_weeks": float})


def share_read(fit: Fit, anchor: Anchor) -> float:
    """The share of the test's whole effect that the fitted carryover puts inside its read."""
    if not (anchor.start and anchor.end and anchor.last_read):
        return 1.0
    channels = [fit.panel.channels.index(name) for name in anchor.channels]
    sizes = fit.contribution[:, channels].mean(axis=0) + 1e-12
    arrived = (sizes / sizes.sum()) @ fit.lag_weights[:, channels].mean(axis=0).cumsum(axis=-1)
    days_left = (anchor.last_read - anchor.start).days - np.arange((anchor.end - anchor.start).days + 1)
    return float(arrived[np.minimum(days_left // 7, len(arrived) - 1)].mean())


def short_read_check(audit: pd.DataFrame) -> Check:
    problems = [
        f'Anchor "{row.id}" was read before its effect had run out, and saw about {row.share_read:.0%} of it.'
        for row in audit[audit["short_read"]].itertuples()
    ]
    if problems:
        problems.append(
            "The model makes up the rest from the fitted carryover, which is a guess where outcomes come "
            "late. The remedy is a longer test or a cooldown, not a wider error."
        )
    return Check.of("anchor_read_length", problems, "No test was short against its channel's carryover.")


def coverage_check(fit: Fit, evidence: pd.DataFrame) -> Check:
    problems, count = [], len(fit.anchors)
    if count < _ENOUGH_TESTS:
        problems.append(
            f"With fewer than three tests (there {'is' if count == 1 else 'are'} {count}), trust the order "
            "of the channels more than their absolute ROAS: credit that one test takes away can swell the "
            "untested ones."
        )
    if stale := list(evidence.loc[evidence["label"] == "stale", "channel"]):
        problems.append(f"The tests of {', '.join(stale)} are stale. Run them again.")
    tested = int((evidence["tests"] > 0).sum())
    return Check.of("anchor_coverage", problems, f"{count} tests cover {tested} of {len(evidence)} channels.")
