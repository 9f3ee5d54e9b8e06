"""A geo test, read into a row of the anchors table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..config.experiments import GeoTest
from ..errors import InputError
from ..results import Check
from .arms import Arms, split_arms
from .cooldown import PLATEAU, Shape, fit_shape, weeks_to_settle
from .counterfactual import Counterfactual, fit_counterfactual
from .geo_sales import GeoSales
from .money import Money, measure_money
from .noise import Z90
from .placebo import placebo_check

PATH_COLUMNS = {"date": "datetime64[s]", "stage": "str"} | dict.fromkeys(
    ["actual", "expected", "effect", "cumulative", "cumulative_low", "cumulative_high"], "float64"
)

_METHOD_NAMES = {"tbr": "time-based regression", "synthetic": "synthetic control"}
_LEAST_COOLDOWN_DAYS = 14
_USEFUL_CARRYOVER_SE = 0.2


@dataclass(frozen=True, eq=False)
class Readout:
    """`fields` is the anchor row. `path` has a row for each period: the data behind the plot.

    `compliance` has a row for each geo of a design whose delivered spend is known.
    """

    id: str
    fields: dict[str, Any]
    lift: float
    lift_se: float
    fingerprint: str
    path: pd.DataFrame
    checks: tuple[Check, ...]
    notices: tuple[str, ...]
    compliance: pd.DataFrame | None = None


def read_test(sales: GeoSales, test: GeoTest) -> Readout:
    arms = split_arms(sales, test)
    if not np.ptp(arms.treated[: arms.history]):
        raise InputError(f'{sales.name}: "{test.outcome}" never varies in the treated geos before the test.')
    money = measure_money(arms, test)
    fitted = fit_counterfactual(arms.treated, arms.controls, arms.history, arms.periods_a_week, test.method)
    sign = -1 if test.design == "holdout" else 1
    gap, se = fitted.total(arms.read)
    # Where the controls predict the history exactly, only rounding is left to be unsure of.
    se = max(se, 1e-6 * float(np.abs(fitted.expected[arms.history :][: arms.read]).sum()))
    shape = fit_shape(fitted, money.push, arms.read, arms.periods_a_week)
    notices = [*sales.notices, *arms.notices, *money.notices]
    if money.spend is None:
        notices.append(
            "The money between the arms is not known, so the metric is lift and spend is still to be filled "
            "in."
        )
    if arms.last_read > test.last_read:
        notices.append(
            f"The data are weekly, so the test is read to the end of its last week, {arms.last_read}."
        )
    return Readout(
        id=test.id,
        fields=_anchor_row(test, arms, money, sign * gap, se) | _carryover(test, shape),
        lift=sign * gap,
        lift_se=se,
        fingerprint=arms.fingerprint,
        path=_path(test, arms, fitted, sign, shape),
        checks=(
            placebo_check(arms, test.method),
            _length_check(test, arms, fitted, sign, shape),
            money.arms_check,
        ),
        notices=tuple(notices),
    )


def _anchor_row(test: GeoTest, arms: Arms, money: Money, lift: float, se: float) -> dict[str, object]:
    per = money.spend or 1.0
    optional = {"recorded": test.recorded, "widen": test.widen}
    return {
        "id": test.id,
        "channel": test.channel,
        "metric": "lift" if money.spend is None else "roas",
        "estimate": rounded(lift / per),
        "se": rounded(se / per),
        "start": test.start,
        "end": test.end,
        "read_until": arms.last_read,
        "spend_low": money.spend_low,
        "spend_high": money.spend_high,
        "spend": None if money.spend is None else round(money.spend, 2) or money.spend,
        "geos": "+".join(arms.treated_geos),
        "source": f"geo readout by {_METHOD_NAMES[test.method]}, data {arms.fingerprint}",
    } | {name: value for name, value in optional.items() if value is not None}


def rounded(value: float) -> float:
    return float(f"{value:.6g}")


def _carryover(test: GeoTest, shape: Shape | None) -> dict[str, object]:
    cooled = (test.last_read - test.end).days >= _LEAST_COOLDOWN_DAYS
    if shape is None or not cooled or shape.carryover_se > _USEFUL_CARRYOVER_SE:
        return {}
    return {"carryover": round(shape.carryover, 2), "carryover_se": round(shape.carryover_se, 2)}


def _length_check(test: GeoTest, arms: Arms, fitted: Counterfactual, sign: int, shape: Shape | None) -> Check:
    problems = []
    if shape is not None and shape.share_read < PLATEAU and shape.chance_in_warm_up > 0.8:
        problems.append(
            f"The read stopped in warm-up: the effect was still building on {test.end}, and the read holds "
            f"about {shape.share_read:.0%} of it. Read on through a cooldown, or run a longer test."
        )
    later = np.arange(len(arms.dates))[None] >= arms.history + arms.read
    if later.any():
        effect = sign * float(later[0] @ fitted.gap)
        if effect > 2.5 * np.sqrt(fitted.covariance(later.astype(float))[0, 0]):
            problems.append(
                f"The effect goes on after {arms.last_read}: about {effect:,.0f} more in the data that "
                "follow. Set read_until to the end of the cooldown."
            )
    passed = (
        "Nothing shows that the read stopped early."
        if shape
        else "The effect is too faint or brief to show its shape."
    )
    return Check.of("readout_length", problems, passed)


def _path(test: GeoTest, arms: Arms, fitted: Counterfactual, sign: int, shape: Shape | None) -> pd.DataFrame:
    since = np.arange(len(arms.dates)) - arms.history
    warm_up = (weeks_to_settle(shape.carryover) - 1) * arms.periods_a_week if shape else 0
    running = arms.share_between(test.start, test.end) > 0
    stages = [since < 0, running & (since < warm_up), running, since < arms.read]
    sums = np.tri(len(since))[since >= 0] * (since >= 0)
    # The band grows as the covariance does, and ends at the reported error.
    spread = np.sqrt(np.maximum(np.diagonal(fitted.covariance(sums)), 1e-300))
    margin = Z90 * spread * fitted.total(arms.read)[1] / spread[arms.read - 1]
    total, before = sign * sums @ fitted.gap, np.full(arms.history, np.nan)
    return pd.DataFrame(
        {
            "date": arms.dates,
            "stage": np.select(stages, ["history", "warm-up", "plateau", "cooldown"], "after"),
            "actual": fitted.actual,
            "expected": fitted.expected,
            "effect": sign * fitted.gap,
            "cumulative": np.concatenate([before, total]),
            "cumulative_low": np.concatenate([before, total - margin]),
            "cumulative_high": np.concatenate([before, total + margin]),
        }
    ).astype(PATH_COLUMNS)
