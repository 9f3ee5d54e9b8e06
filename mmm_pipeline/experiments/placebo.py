"""The same readout where nothing happened: earlier dates, and untreated geos."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..config.experiments import Method
from ..panel import Floats
from ..results import Check
from .arms import LEAST_HISTORY, Arms
from .counterfactual import fit_counterfactual
from .noise import Z90

_GROUPS = 20
_MOST_WINDOWS = 12
_GROSS = 4.0


@dataclass(frozen=True, eq=False)
class Placebos:
    """Estimates and standard errors whose true value is zero."""

    estimate: Floats
    se: Floats

    @classmethod
    def of(cls, results: list[tuple[float, float]]) -> "Placebos":
        estimate, se = np.array(results).reshape(-1, 2).T
        return cls(estimate, se)

    @property
    def false_alarms(self) -> int:
        return int((np.abs(self.estimate) > Z90 * self.se).sum())

    def are_too_often_wrong(self, independent: int) -> bool:
        """Whether false alarms exceed one in ten by more than chance allows, among this many free tries."""
        alarms = round(self.false_alarms * independent / max(len(self.se), 1))
        return bool(alarms and special.bdtrc(alarms - 1, independent, 0.1) < 0.02)


def placebos_in_time(
    treated: Floats,
    controls: Floats,
    starts: range,
    length: int,
    periods_a_week: int,
    method: Method,
    history: int,
) -> Placebos:
    """Read a test of `length` periods at each start, from at most `history` periods before it."""
    results = []
    for start in starts:
        span = slice(max(start - history, 0), start + length)
        fitted = fit_counterfactual(treated[span], controls[span], start - span.start, periods_a_week, method)
        results.append(fitted.total(length))
    return Placebos.of(results)


def placebo_check(arms: Arms, method: Method) -> Check:
    earlier, elsewhere = _earlier(arms, method), _elsewhere(arms, method)
    if not len(earlier.se) + len(elsewhere.se):
        return Check(
            "readout_placebo", "review", "There is too little history, and too few geos, for a placebo test."
        )
    detail = (
        f"Placebo tests found an effect, at 90%, in {earlier.false_alarms} of {len(earlier.se)} earlier "
        f"windows and in {elsewhere.false_alarms} of {len(elsewhere.se)} groups of control geos; one in ten "
        "is normal."
    )
    if (np.abs(earlier.estimate[:1]) > _GROSS * earlier.se[:1]).any():
        return Check(
            "readout_placebo",
            "fail",
            f"A placebo test found an effect of {earlier.estimate[0]:,.2f} ± {earlier.se[0]:,.2f} just "
            "before the start, so the treated geos had already parted from the controls. Check the start "
            "date, and exclude geos with events of their own.",
        )
    if (
        earlier.are_too_often_wrong(len(earlier.se))
        # Groups drawn from the same geos share their luck.
        or elsewhere.are_too_often_wrong(min(len(elsewhere.se), len(arms.control_geos) // 3))
    ):
        remedy = (
            " The control geos do not track the treated ones as closely as the error assumes. Check the "
            "start date, exclude geos with events of their own, try the other method, or widen the anchor."
        )
        return Check("readout_placebo", "review", detail + remedy)
    return Check("readout_placebo", "pass", detail)


def _earlier(arms: Arms, method: Method) -> Placebos:
    """Windows that do not overlap, latest first. A short history makes them shorter than the test."""
    week = arms.periods_a_week
    least = max(LEAST_HISTORY[week], arms.history // 4)
    length = max(min(arms.read, (arms.history - least) // 2) // week, 1) * week
    starts = range(arms.history - length, least - 1, -length)[:_MOST_WINDOWS]
    return placebos_in_time(arms.treated, arms.controls, starts, length, week, method, arms.history)


def _elsewhere(arms: Arms, method: Method) -> Placebos:
    """Groups of control geos, read against the remaining ones over the test's own dates."""
    controls = arms.controls[: arms.history + arms.read]
    geos = controls.shape[1]
    size = max(round(geos * min(len(arms.treated_geos) / (geos + len(arms.treated_geos)), 0.5)), 1)
    rng = np.random.default_rng(0)
    groups = {tuple(sorted(rng.choice(geos, size, replace=False))) for _ in range(_GROUPS if geos > 2 else 0)}
    results = []
    for group in sorted(groups):
        pretend, rest = controls[:, group].sum(axis=1), np.delete(controls, group, axis=1)
        results.append(
            fit_counterfactual(pretend, rest, arms.history, arms.periods_a_week, method).total(arms.read)
        )
    return Placebos.of(results)
