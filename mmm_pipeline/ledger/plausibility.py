"""Results that are likelier to be a slip of the keyboard than a finding."""

from collections.abc import Iterator

import numpy as np

from .record import CONFIRM, Record
from .rows import Row

_CLEARLY = 1.96
# A return is set beside the one at which media would explain this share of the outcome. A test that finds next
# to nothing is believed, unless its error is finer than any experiment could achieve.
_USUAL_SHARE, _TOO_LARGE, _TOO_SMALL = 0.2, 25, 0.01
_P_VALUE = 0.2


def sign_slips(record: Record) -> Iterator[str]:
    anchor = record.anchor
    if anchor.estimate < -_CLEARLY * (anchor.se or 0):
        yield (
            f'Anchor "{anchor.id}" is clearly negative ({anchor.result}), which says that spending lowers '
            "the outcome. Check its sign: the result is the high arm minus the low arm, so sales lost in a "
            f"holdout are a positive result. {CONFIRM}"
        )


def metric_slips(record: Record, outcome_kind: str) -> Iterator[str]:
    anchor = record.anchor
    if anchor.metric == "cpa" and outcome_kind == "revenue":
        yield (
            f'Anchor "{anchor.id}" is a cpa, but the outcome is revenue, so it would be fitted as a ROAS of '
            f"{1 / anchor.estimate:.2g}. Enter it as roas: the revenue per conversion divided by the cpa. "
            f"If the outcome counts conversions, set outcome_kind: count. {CONFIRM}"
        )


def unit_slips(record: Record) -> Iterator[str]:
    anchor, panel = record.anchor, record.panel
    margin = _CLEARLY * (anchor.se or 0)
    least, result, most = (anchor.estimate + side * margin for side in (-1, 0, 1))
    if anchor.metric == "cpa":
        least, result, most = 1 / most, 1 / result, 1 / least if least > 0 else np.inf
    elif anchor.metric == "lift" and anchor.spend:
        least, result, most = least / anchor.spend, result / anchor.spend, most / anchor.spend
    lift = least * (record.money or anchor.spend or 0) if record.is_paid else least
    usual = _USUAL_SHARE * np.nanmean(panel.outcome) * panel.outcome.size / panel.spend.sum()
    found = f'Anchor "{anchor.id}" has {anchor.result}'
    beside = f"while media would explain a fifth of the outcome at {usual:,.3g}. {CONFIRM}"
    if lift > record.outcome > 0:
        yield (
            f"A result seems to have the wrong metric or unit, as when 2.75 is typed as 275%. {found}, which means "
            f"an effect of at least {lift:,.0f}, but the whole outcome in its weeks was about "
            f"{record.outcome:,.0f}. {CONFIRM}"
        )
    elif record.is_paid and result > _TOO_LARGE * usual and result > (most - result) / _CLEARLY:
        yield (
            f"A result seems to have the wrong metric or unit, as when 2.75 is typed as 275%. {found}, which means "
            f"a return of {result:,.3g} per unit of spend, {beside}"
        )
    elif record.is_paid and max(most, -least) < _TOO_SMALL * usual:
        yield (
            f"A result seems to be in thousands or a percentage, or to have the wrong metric. {found}, which means "
            f"a return of at most {max(most, -least):.2g} per unit of spend, {beside}"
        )


def confidence_slips(row: Row) -> Iterator[str]:
    level = row.number("confidence")
    if level and level <= _P_VALUE and "se" not in row.fields:
        yield (
            f'A p-value seems to be typed as a confidence. Anchor "{row.id}" has {level:g}, at which its result '
            f"would count for next to nothing. Enter {1 - level:g}. {CONFIRM}"
        )
