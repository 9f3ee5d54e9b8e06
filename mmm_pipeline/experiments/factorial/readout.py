"""A test of several channels, read into one row of the anchors table for each."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...config.experiments import DesignedTest
from ...ingest.wording import counted, listing, quoted
from ...ledger import DeclaredAnchor, GeoDesign
from ...panel import Panel
from ...results import Check
from ...tables import fold
from ..geo_sales import GeoSales, known_names
from ..noise import Z90
from ..placebo import Placebos
from ..readout import PATH_COLUMNS, Readout, rounded
from .delivery import Delivery
from .reading import Reading
from .regression import Regression, small_sample_factor
from .weeks import LEAST_HISTORY_WEEKS, GeoWeeks, Mask, geo_weeks, last_day_of

_LEAST_GEOS = 4
# The chance that a test in which nothing is wrong holds a run, in any of its channels.
_FALSE_HOLD = 0.001
_UNEVEN_NOISE = 1.5


def as_in_data(design: GeoDesign, sales: GeoSales, panel: Panel, place: str) -> GeoDesign:
    """Return the design with the data's spelling of each geo and channel. An unknown one is refused."""
    channels = known_names(design.channels, panel.paid, place, "paid channel")
    geos = known_names(design.geos, sales.geos, f"{place}, against {sales.name}", "geo")
    return replace(design, geos=tuple(geos), channels=tuple(channels))


def read_design_test(
    design: GeoDesign,
    sales: GeoSales,
    panel: Panel,
    test: DesignedTest,
    anchors: Sequence[DeclaredAnchor],
    earlier: Sequence[GeoDesign] = (),
    driven_by: Mapping[str, Sequence[str]] | None = None,
) -> list[Readout]:
    """Return a readout for each of `anchors` that is not retired. They follow the design's channels."""
    live = [i for i, anchor in enumerate(anchors) if anchor.status == "live"]
    if reason := _too_early(design, sales, panel):
        return [_unread(anchors[i], reason) for i in live]
    weeks = geo_weeks(sales, panel, design.channels, design.start, design.read_until, earlier)
    delivery, named = Delivery(weeks, design), np.isin(weeks.geos, design.geos)
    if (count := int((named & weeks.usable).sum())) < _LEAST_GEOS or not weeks.seen[weeks.history :].any():
        reason = (
            f"It needs the sales of {_LEAST_GEOS} geos throughout, and {sales.name} has those of {count}."
        )
        return [_unread(anchors[i], reason) for i in live]
    reading = Reading(delivery, named & weeks.usable, _drives(design.channels, driven_by or {}))
    notices = (*sales.notices, *(f'Test "{test.id}": {text}' for text in _notices(reading, named)))
    shared = _shared_fields(reading, panel, test)
    return [
        _unread(anchors[i], reading.obstacles[i])
        if i in reading.obstacles
        else _readout(reading, i, anchors, shared, notices)
        for i in live
    ]


def _drives(channels: Sequence[str], driven_by: Mapping[str, Sequence[str]]) -> Mask:
    """(driver, driven), directly or through others. The settings allow no circle."""

    def above(name: str) -> set[str]:
        return {each for driver in driven_by.get(name, ()) for each in (driver, *above(driver))}

    return np.array([[driver in above(name) for name in channels] for driver in channels])


def _too_early(design: GeoDesign, sales: GeoSales, panel: Panel) -> str:
    """A rolling window passes every test in the end, and that must not stop the runs."""
    first = max(sales.dates[0].date(), panel.first_day - pd.Timedelta(weeks=LEAST_HISTORY_WEEKS))
    if (design.start - first).days >= 7 * LEAST_HISTORY_WEEKS:
        return ""
    return (
        f"It began on {design.start}, and needs {LEAST_HISTORY_WEEKS} weeks of sales before that. The model "
        f"begins on {panel.first_day}, and {sales.name} on {sales.dates[0].date()}."
    )


def _unread(anchor: DeclaredAnchor, reason: str) -> Readout:
    path = pd.DataFrame(columns=list(PATH_COLUMNS)).astype(PATH_COLUMNS)
    check = Check("readout_arms", "review", f"It gives no anchor. {reason}")
    return Readout(
        anchor.id, anchor.fields | {"unread": reason}, np.nan, np.nan, "unread", path, (check,), ()
    )


def _shared_fields(reading: Reading, panel: Panel, test: DesignedTest) -> dict[str, object]:
    weeks = reading.baseline.weeks
    # A model of other geos than the test's takes it as a test of the whole market.
    placed = panel.is_national or set(map(fold, weeks.geos)) <= set(map(fold, panel.geos))
    return {
        "metric": "roas",
        "read_until": last_day_of(weeks),
        "recorded": "both",
        "geos": "+".join(weeks.geos) if placed else None,
        "widen": test.widen,
        "confirmed": "yes" if test.confirmed else None,
    }


def _readout(
    reading: Reading,
    channel: int,
    anchors: Sequence[DeclaredAnchor],
    shared: dict[str, object],
    notices: tuple[str, ...],
) -> Readout:
    anchor, delivery, at = anchors[channel], reading.delivery, reading.read.index(channel)
    (low, high), roas = reading.arms_of(channel), float(reading.roas.value[at])
    spend = (high - low) * float(delivery.usual[reading.used, channel].sum())
    # Where the forecast is exact, only rounding is left to be unsure of.
    se = max(float(reading.roas.se[at]), 1e-6 * float(reading.baseline.size.sum()) / spend)
    correlations = zip(reading.read, reading.regression.correlation[at], strict=True)
    result = {
        "estimate": rounded(roas),
        "se": rounded(se),
        "spend_low": low,
        "spend_high": high,
        "spend": rounded(spend),
        "correlations": tuple(
            (anchors[i].id, round(float(r), 4) + 0.0) for i, r in correlations if i != channel
        ),
    }
    fingerprint = hashlib.sha256(repr((result, shared["geos"])).encode()).hexdigest()[:12]
    is_known = delivery.weeks.delivered[channel]
    source = f"factorial geo readout on {'delivered' if is_known else 'designed'} spend, data {fingerprint}"
    # Nothing was typed that could be a slip, and the spend itself shows which arm was which.
    coverages = delivery.weeks.coverage, delivery.weeks.spend_coverage[channel]
    vouched = {"confirmed": "yes"} if is_known and np.allclose(coverages, 1, rtol=0.5) else {}
    geos = delivery.compliance(channel, reading.used)
    return Readout(
        anchor.id,
        anchor.fields | shared | result | vouched | {"source": source},
        roas * spend,
        se * spend,
        fingerprint,
        _path(reading, at, spend, se),
        (_placebo_check(reading, at), _compliance_check(geos)),
        notices,
        geos,
    )


def _path(reading: Reading, at: int, spend: float, se: float) -> pd.DataFrame:
    """The effect between the arms, week by week. No geos went without the test, so there are no two lines."""
    weeks, design, regression = reading.delivery.weeks, reading.delivery.design, reading.regression
    effect = spend * reading.gaps @ regression.influence[at]
    on_arms = replace(regression, spend=regression.arms)
    spread = np.array([on_arms.standard_error(total)[at] for total in reading.gaps.cumsum(axis=0)]) + 1e-300
    margin = Z90 * se * spend * (spread / spread[-1])
    running = weeks.share_between(design.start, design.end)[weeks.history :] > 0
    columns = {
        "date": [date.fromordinal(day) for day in weeks.edges[weeks.history : -1]],
        "stage": np.where(running, "plateau", "cooldown"),
        "effect": effect,
        "cumulative": effect.cumsum(),
        "cumulative_low": effect.cumsum() - margin,
        "cumulative_high": effect.cumsum() + margin,
    }
    return pd.DataFrame(columns).reindex(columns=list(PATH_COLUMNS)).astype(PATH_COLUMNS)


def _placebo_check(reading: Reading, at: int) -> Check:
    """The same arms, read on earlier windows in which they did not yet apply.

    It takes no covariates, since those come from the same windows and would absorb an early start.
    """
    arms, roas = reading.regression.arms, reading.roas
    on_arms = Regression(arms, arms, reading.regression.weight)
    errors = reading.forecast.errors
    placebos = Placebos(
        errors @ on_arms.influence[at], np.array([on_arms.standard_error(e)[at] for e in errors])
    )
    spare = on_arms.spare_geos
    gross = stdtrit(spare, 1 - _FALSE_HOLD / 2 / arms.shape[1]) / small_sample_factor(spare)
    if abs(placebos.estimate[0]) > gross * placebos.se[0] > 0:
        detail = (
            "Its arms had already parted just before the start. Check the start date in the design's file."
        )
        return Check("readout_placebo", "fail", detail)
    if (geo := reading.regression.outlier(reading.gaps.sum(axis=0))) is not None:
        detail = (
            f'The sales of "{reading.baseline.weeks.geos[geo]}" left their forecast so far that this one geo makes '
            "most of the error. If it had an event of its own, take its rows out of the design's file."
        )
        return Check("readout_placebo", "review", detail)
    ratio = roas.randomisation_se[at] / (roas.regression_se[at] or 1.0)
    detail = (
        f"Placebo tests found an effect, at 90%, in {placebos.false_alarms} of {len(errors)} earlier windows; one "
        f"in ten is normal. Randomisation gives {ratio:.2f} times the regression's error, and the larger counts."
    )
    if placebos.are_too_often_wrong(len(errors)) or ratio > _UNEVEN_NOISE:
        remedy = " Take geos with events of their own out of the design's file, or widen the test."
        return Check("readout_placebo", "review", detail + remedy)
    return Check("readout_placebo", "pass", detail)


def _compliance_check(geos: pd.DataFrame) -> Check:
    strayed = geos[~geos["complied"]]
    each = (f"{row.geo} ({row.delivered:.2f} for {row.multiple:g})" for row in strayed.itertuples())
    problem = (
        f"{counted(len(strayed), 'geo')} did not spend the multiple that was asked: {listing(each)}. The result "
        "allows for that, but is less sure for it."
    )
    return Check.of("readout_arms", [problem] * bool(len(strayed)), "No geo is known to have strayed.")


def _notices(reading: Reading, named: Mask) -> list[str]:
    weeks: GeoWeeks = reading.delivery.weeks
    notices = []
    if (dropped := np.array(weeks.geos)[named & ~reading.used]).size:
        notices.append(f"{quoted(dropped)} cannot be read, for gaps in their sales.")
    if unseen := int((~weeks.seen[weeks.history :]).sum()):
        notices.append(
            f"It is read without the sales and spend of {counted(unseen, 'week')} that have no sales."
        )
    if (assumed := np.array(weeks.channels)[~weeks.delivered]).size:
        notices.append(
            f"The spend of {quoted(assumed)} is not known by geo, so every geo is taken to have followed the "
            "design, from a usual spend in proportion to its sales."
        )
    return notices
