"""The money between a test's arms, and the arms as multiples of usual spend."""

from dataclasses import dataclass

import numpy as np

from ..config.experiments import GeoTest
from ..errors import InputError
from ..panel import Floats
from ..results import Check
from .arms import Arms

_ASSUMED_HEAVY_UP = 2.0


@dataclass(frozen=True, eq=False)
class Money:
    """`push` is the relative size of the spend change in each period."""

    spend: float | None
    spend_low: float
    spend_high: float
    push: Floats
    notices: tuple[str, ...]
    arms_check: Check


def measure_money(arms: Arms, test: GeoTest) -> Money:
    push = arms.share_between(test.start, test.end)
    spend, ratio = test.spend, None
    if arms.treated_cost is not None and arms.control_cost is not None:
        actual, usual = (
            arms.treated_cost * (push > 0),
            _untested_cost(arms, arms.treated_cost, arms.control_cost),
        )
        usual = usual * (push > 0)
        change = usual - actual if test.design == "holdout" else actual - usual
        spend = float(change.sum())
        if spend <= 0.02 * usual.sum() or spend <= 0:
            raise InputError(_no_change_problem(test, actual.sum(), usual.sum()))
        ratio = spend / float(usual @ push) if usual @ push > 0 else np.inf
        push = np.maximum(change, 0)
    low, high, notices = _arms(test, ratio)
    guesses = []
    if high is None:
        high = low * _ASSUMED_HEAVY_UP
        guesses.append(
            f"The size of the heavy-up is not known, so spend_high is a guess of {high:g} times usual spend. "
            "Set it to what the treated geos really spent."
        )
    if high <= low:
        raise InputError(
            f"spend_high ({high:g}) must be above spend_low ({low:g}). They are multiples of usual spend: "
            "0 and 1 for a holdout, 1 and 1.5 for half as much again."
        )
    return Money(
        spend,
        low,
        high,
        push,
        notices,
        Check.of("readout_arms", guesses, "The arms are stated or measured.", "fail"),
    )


def _untested_cost(arms: Arms, treated: Floats, control: Floats) -> Floats:
    """What the treated geos would have spent in the control geos' arm."""
    past = slice(arms.history)
    if control[past].sum() > 0:
        return control * treated[past].sum() / control[past].sum()
    # A channel that the control geos had not run would have been spread by the size of each arm.
    return treated[past].mean() + control * arms.treated[past].sum() / arms.controls[past].sum()


def _arms(test: GeoTest, change: float | None) -> tuple[float, float | None, tuple[str, ...]]:
    """`change` is the money between the arms as a multiple of the control geos' arm, where it is known."""
    if test.design == "holdout":
        high = test.spend_high or 1.0
        measured = 0.0 if change is None or change > 0.97 else round(high * (1 - change), 2)
        return measured if test.spend_low is None else test.spend_low, high, ()
    if change == np.inf and test.spend_low is None and test.spend_high is None:
        notice = (
            "The cost column shows no usual spend, so the arms are 0 and 1: nothing against the tested "
            "spend. If the test came on top of other spend, set spend_low and spend_high."
        )
        return 0.0, 1.0, (notice,)
    low = 1.0 if test.spend_low is None else test.spend_low
    if test.spend_high is not None:
        return low, test.spend_high, ()
    if low == 0:
        return low, 1.0, ()
    if change is not None and change < np.inf:
        return low, round(low * (1 + change), 2), ()
    return low, None, ()


def _no_change_problem(test: GeoTest, actual: float, usual: float) -> str:
    expected = "less" if test.design == "holdout" else "more"
    return (
        f'{test.origin}, column "{test.cost}": in a {test.design} the treated geos spend {expected} than '
        f"usual, but from {test.start} to {test.end} they spent {actual:,.0f} against a usual {usual:,.0f}. "
        "Check the design, the treated geos and the dates, or give the money between the arms as spend."
    )
