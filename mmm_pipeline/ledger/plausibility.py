"""Results that are likelier to be a slip of the keyboard than a finding."""

from collections.abc import Iterator

import numpy as np

from .record import Record

_CLEARLY = 1.96
_TINY = 1e-3
_CONFIRM = "If it is right as it stands, put yes in a column called confirmed."


def sign_slips(record: Record) -> Iterator[str]:
    anchor = record.anchor
    if anchor.estimate < -_CLEARLY * (anchor.se or 0):
        yield (
            f'Anchor "{anchor.id}" is clearly negative ({_result(record)}), which says that spending lowers '
            "the outcome. Check its sign: the result is the high arm minus the low arm, so sales lost in a "
            f"holdout are a positive result. {_CONFIRM}"
        )


def metric_slips(record: Record, outcome_kind: str) -> Iterator[str]:
    anchor = record.anchor
    if anchor.metric == "cpa" and outcome_kind == "revenue":
        yield (
            f'Anchor "{anchor.id}" is a cpa, but the outcome is revenue, so it would be fitted as a ROAS of '
            f"{1 / anchor.estimate:.2g}. Enter it as roas: the revenue per conversion divided by the cpa. "
            f"If the outcome counts conversions, set outcome_kind: count. {_CONFIRM}"
        )


def unit_slips(record: Record) -> Iterator[str]:
    anchor, panel = record.anchor, record.panel
    margin = _CLEARLY * (anchor.se or 0)
    least, most = anchor.estimate - margin, anchor.estimate + margin
    if anchor.metric == "cpa":
        least, most = 1 / most, 1 / least if least > 0 else np.inf
    elif anchor.metric == "lift" and anchor.spend:
        least, most = least / anchor.spend, most / anchor.spend
    lift = least * (record.money or anchor.spend or 0) if record.is_paid else least
    advice = f"Check its metric and its units, such as thousands or cents, and those of its spend. {_CONFIRM}"
    if lift > record.outcome > 0:
        yield (
            f'Anchor "{anchor.id}" ({_result(record)}) means an effect of at least {lift:,.0f} at the '
            f"recorded spend, but the whole outcome in its weeks was about {record.outcome:,.0f}. {advice}"
        )
    elif (
        record.is_paid
        and least > 0
        and most * panel.spend.sum() < _TINY * np.nanmean(panel.outcome) * panel.outcome.size
    ):
        yield (
            f'Anchor "{anchor.id}" ({_result(record)}) means a return of at most {most:.2g} per unit of '
            f"spend, yet clearly above zero. No experiment resolves an effect so small. {advice}"
        )


def _result(record: Record) -> str:
    anchor = record.anchor
    return f"{anchor.metric} {anchor.estimate:,.10g}" + (f" ± {anchor.se:,.6g}" if anchor.se else "")
