"""Weeks in which a series is a multiple of what it should be."""

import numpy as np
from scipy.special import ndtr, stdtrit

from ..panel import Floats, Panel
from .expectation import Expectation, logs
from .regression import INNER_PENALTY, WEEKS_A_YEAR, Regression, Shift
from .series import Series
from .suspect import QUARTER, Suspect
from .wording import export_again, period, times

# Honest series have many thousands of stretches, and the worst of them seldom passes this many errors.
ALARM_Z = 4.1
_CERTAIN_Z = 10.0
# Budgets are changed on purpose and media prices rise, so smaller factors are never suspect.
_LEAST_FACTOR = {"spend": 1.7, "exposure": 5.0, "control": 5.0}
# A shift must outdo the series' wildest other stretch by this factor, and most weeks around it by that one.
_HEADROOM, _ABOVE_NEIGHBOURS = 1.3, {"outcome": 1.1, "spend": 1.4, "exposure": 2.0, "control": 2.0}
# A series that is noisier than this often dips to next to nothing, which is far in logs.
_STEADY_NOISE, _Z_PER_NOISE = 0.25, 20
# The more of the budget a slip would move, the less evidence it takes to ask about it.
_USUAL_STAKE, _Z2_PER_LOG_STAKE = 0.04, 2.5
_PLAIN_SHARE = 0.6  # of a shift, that must show without the regression
_FAR_ABOVE_PEAK = 3.0
_LEAST_WEEKS = 8
_MOST_STRETCHES = 6
_SEASONAL_Z = 2.5
# Spend that falls short too is further evidence, so less of a shortfall will do, as in five days of seven.
_PART_WEEK_Z, _PART_WEEK_SHARE = 3.5, 0.7


def find_shift(
    series: Series, regression: Regression, panel: Panel, max_week_ratio: float
) -> tuple[float, Suspect] | None:
    """The most surprising stretch that is no habit of the series and could matter, with its z."""
    if np.isfinite(regression.logs).sum() < _LEAST_WEEKS:
        return None
    least = np.log(_LEAST_FACTOR.get(series.measure, max_week_ratio))
    whole = regression
    for _ in range(_MOST_STRETCHES):
        found = regression.strongest()
        if found.z < ALARM_Z - 1.5:  # The shift itself inflates the noise, but not by more than that.
            return None
        # The stretches that were passed over stay in, as precedents for this one.
        shift, rest = whole.set_apart(found.weeks)
        if _is_surprising(shift, rest, series, panel, least):
            suspect = _suspect(series, panel, shift)
            if suspect.could_matter(panel):
                return shift.z, suspect
        elif shift.z < ALARM_Z:
            return None
        regression = rest if regression is whole else regression.set_apart(found.weeks)[1]
    return None


def find_part_week(expectation: Expectation, max_week_ratio: float) -> Suspect | None:
    """A last week in which the outcome and the spend both fall short, and by about the same share."""
    panel, count = expectation.panel, len(expectation.panel.weeks)
    outcome, spend = Series("outcome"), Series("spend")
    regressions = expectation.alone(outcome), expectation.alone(spend)
    if any(np.isfinite(each.logs).sum() < _LEAST_WEEKS or np.isnan(each.logs[-1]) for each in regressions):
        return None
    last = slice(count - 1, count)
    (sold, rest), (spent, _) = (each.set_apart(last) for each in regressions)
    shortfall = -sold.size - _in_other_years(sold, rest)
    if not (
        shortfall > max(_PART_WEEK_SHARE * np.log(max_week_ratio), _PART_WEEK_Z * sold.error)
        and spent.size < sold.size / 2
        and abs(spent.size - sold.size) < 3 * np.hypot(spent.error, sold.error)
    ):
        return None
    share = float(np.exp(sold.size))

    def mend(given: Panel) -> Panel:
        for series in (outcome, spend):
            given = series.replaced(
                given, series.of(given) / np.where(np.arange(count) < count - 1, 1, share)
            )
        return given

    day = panel.weeks[-1].date()
    finding = (
        f"The last week seems to be incomplete: the outcome and the spend {period(panel.weeks[last])} are "
        f"about {times(share)} what was expected, as if the export had about {max(round(7 * share), 1)} of its 7 days."
    )
    return Suspect(outcome, day, day, finding, export_again(spend, panel.weeks[last]), mend)


def _is_surprising(shift: Shift, rest: Regression, series: Series, panel: Panel, least: float) -> bool:
    """Against what the regression expects, and against the plain history too. `least` is the log of a factor."""
    values = series.of(panel)
    own, others = values[shift.weeks], np.delete(values, shift.weeks)
    if shift.size > least and np.nanmedian(own[own > 0]) > _FAR_ABOVE_PEAK * np.nanmax(others):
        return True
    dips = _Z_PER_NOISE * max(rest.noise - _STEADY_NOISE, 0) * (shift.size < 0)
    normal = np.sqrt(ALARM_Z**2 + INNER_PENALTY * (not rest.is_latest(shift)))
    # A short series knows its own noise poorly, so the same chance is read off Student's t.
    alarm = -stdtrit(np.isfinite(rest.logs).sum(), ndtr(-normal))
    needed = min(max(_HEADROOM * rest.largest_z(shift), alarm + dips), _CERTAIN_Z)
    needed = np.sqrt(
        needed**2 - _Z2_PER_LOG_STAKE * np.log(max(_stake(series, panel, shift) / _USUAL_STAKE, 1))
    )
    unusual = abs(shift.size) - _in_other_years(shift, rest)
    return unusual > max(needed * shift.error, least) and _stands_out(series, values, shift)


def _stake(series: Series, panel: Panel, shift: Shift) -> float:
    """By how much of the last quarter's budget the shift would change the current plan, up to all of it."""
    if series.measure != "spend":
        return 0.0
    shifted = series.of(panel)[max(shift.start, len(panel.weeks) - QUARTER) : shift.stop].sum()
    excess = shifted * (1 - np.exp(-shift.size))
    return min(
        abs(excess) / max(panel.spend[-QUARTER:].sum() - excess, abs(excess), np.finfo(float).tiny), 1.0
    )


def _stands_out(series: Series, values: Floats, shift: Shift) -> bool:
    """Whether the figures themselves lie beyond the weeks around them, whatever was predicted."""
    own = logs(values) * np.sign(shift.size)
    near = np.concatenate([own[: shift.start][-2 * QUARTER :], own[shift.stop :][: 2 * QUARTER]])
    if np.isnan(near).all():
        return True
    over_median, over_most = np.nanmean(own[shift.weeks]) - np.nanquantile(near, [0.5, 0.75])
    return bool(
        over_most > np.log(_ABOVE_NEIGHBOURS[series.measure]) and over_median > _PLAIN_SHARE * abs(shift.size)
    )


def _in_other_years(shift: Shift, rest: Regression) -> float:
    """How much of the shift the same weeks of another year have too. Holidays move by a week or so."""
    length, count = shift.stop - shift.start, len(rest.logs)
    if not 0 < length <= QUARTER:
        return 0.0
    years = [year for year in range(-5, 6) if year]
    starts = [shift.start + round(year * WEEKS_A_YEAR) + slack for year in years for slack in (-1, 0, 1)]
    others = [rest.shift(start, start + length) for start in starts if 0 <= start <= count - length]
    alike = [abs(other.size) for other in others if other.size * shift.size > 0 and other.z > _SEASONAL_Z]
    return max(alike, default=0.0)


def _suspect(series: Series, panel: Panel, shift: Shift) -> Suspect:
    factor, weeks = float(np.exp(shift.size)), panel.weeks[shift.weeks]
    if not 1 / 30 < factor < 30:
        cause = "A unit seems to have changed, as with thousands or cents"
    elif factor < 1:
        cause = "Part of an export seems to be missing"
    elif factor < 3.5:
        cause = "Some rows seem to count twice"
    else:
        cause = "A figure seems to be mistyped, or in another unit or currency"
    against = "its history and the other figures predict"
    finding = f"{cause}: {series} {period(weeks)} is about {times(factor)} what {against}."
    expected = series.of(panel)[shift.weeks] / factor
    return Suspect.of(series, panel, shift.weeks, finding, export_again(series, weeks), expected)
