"""A geo test's data, cut to its history and its read and split into treated and control geos."""

import hashlib
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..config.experiments import GeoTest
from ..errors import InputError, suggest
from ..panel import Floats
from ..tables import fold
from .geo_sales import GeoSales

LEAST_HISTORY = {7: 21, 1: 8}
_WEEKS_SHOWN_AFTER = 4
MOST_GAPS = 0.1


@dataclass(frozen=True, eq=False)
class Arms:
    """`history` periods before the test, then `read` periods, then any that follow. No value is missing."""

    dates: pd.DatetimeIndex
    periods_a_week: int
    history: int
    read: int
    treated_geos: tuple[str, ...]
    control_geos: tuple[str, ...]
    treated: Floats
    controls: Floats
    treated_cost: Floats | None
    control_cost: Floats | None
    notices: tuple[str, ...]

    @property
    def last_read(self) -> date:
        return self.dates[self.history + self.read - 1].date() + pd.Timedelta(
            days=7 // self.periods_a_week - 1
        )

    def share_between(self, first: date, last: date) -> Floats:
        """The share of each period's days that fall between two dates."""
        days = 7 // self.periods_a_week
        offset = (self.dates - pd.Timestamp(first)).days.to_numpy()
        return (
            np.clip(np.minimum(offset + days, (last - first).days + 1) - np.maximum(offset, 0), 0, None)
            / days
        )

    @property
    def fingerprint(self) -> str:
        """A hash of the numbers behind the result, which later rows in the file do not change."""
        digest = hashlib.sha256(repr((str(self.dates[0]), self.treated_geos, self.control_geos)).encode())
        for values in (self.treated, self.controls, self.treated_cost, self.control_cost):
            if values is not None:
                digest.update(
                    np.ascontiguousarray(values[: self.history + self.read].round(4) + 0.0).tobytes()
                )
        return digest.hexdigest()[:12]


def split_arms(sales: GeoSales, test: GeoTest) -> Arms:
    treated, excluded = _named_geos(sales, test)
    outcome, zeros = sales.with_likely_zeros()
    first, start, stop = _window(sales, test, outcome[:, treated])
    absent = np.isnan(outcome)
    unread = absent[start:stop].any(axis=0)
    patchy = unread | (absent[first:start].mean(axis=0) > MOST_GAPS)
    if (patchy & treated).any():
        raise InputError(
            *(_gap_problem(sales, absent, first, stop, int(geo)) for geo in np.flatnonzero(patchy & treated))
        )
    control = ~(treated | excluded | patchy)
    if not control.any():
        raise InputError(f"{sales.name}: no geo with complete sales is left to serve as a control.")
    used = treated | control
    after = ~absent[stop : stop + _WEEKS_SHOWN_AFTER * sales.periods_a_week, used].any(axis=1)
    periods = slice(first, stop + int(after.cumprod().sum()))
    filled = filled_in(outcome[periods])
    geos = np.array(sales.geos)
    cost = None if sales.cost is None else np.nan_to_num(sales.cost[periods])
    notices = _notices(
        int(zeros[first:stop, used].sum()), int(absent[first:stop, used].sum()), geos[patchy & ~excluded]
    )
    return Arms(
        dates=sales.dates[periods],
        periods_a_week=sales.periods_a_week,
        history=start - first,
        read=stop - start,
        treated_geos=tuple(geos[treated].tolist()),
        control_geos=tuple(geos[control].tolist()),
        treated=filled[:, treated].sum(axis=1),
        controls=filled[:, control],
        treated_cost=None if cost is None else cost[:, treated].sum(axis=1),
        control_cost=None if cost is None else cost[:, control].sum(axis=1),
        notices=notices,
    )


def filled_in(outcome: Floats) -> Floats:
    """(period, geo), with a straight line across each gap."""
    return np.asarray(pd.DataFrame(outcome).interpolate(limit_direction="both"))


def _named_geos(sales: GeoSales, test: GeoTest) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    known = [fold(name) for name in sales.geos]
    if unknown := [name for name in (*test.treated, *test.exclude) if fold(name) not in known]:
        where = f'{sales.name}, column "{test.geo}"'
        raise InputError(
            *(f'{where}: there is no geo "{name}". {suggest(name, sales.geos)}' for name in unknown)
        )
    return np.isin(known, list(map(fold, test.treated))), np.isin(known, list(map(fold, test.exclude)))


def _window(sales: GeoSales, test: GeoTest, treated: Floats) -> tuple[int, int, int]:
    """Where the history starts, where the test starts and where the read stops."""
    days, origin = 7 // sales.periods_a_week, sales.dates[0].date()
    start, stop = (test.start - origin).days // days, (test.last_read - origin).days // days + 1
    if stop > len(sales.dates):
        raise InputError(
            f"{sales.name}: the data end on {sales.last_day}, but the test is read until {test.last_read}. "
            "Add the later data, or correct the dates."
        )
    opened = int(np.isnan(treated).argmin(axis=0).max())
    first = max(start - test.history_weeks * sales.periods_a_week, opened)
    least = LEAST_HISTORY[sales.periods_a_week]
    if start - first < least:
        unit = "days" if days == 1 else "weeks"
        raise InputError(
            f"{sales.name}: the treated geos have {max(start - first, 0)} {unit} of history before the test "
            f"starts on {test.start}, and a readout needs at least {least}. Add earlier data."
        )
    return first, start, stop


def _gap_problem(sales: GeoSales, absent: NDArray[np.bool_], first: int, stop: int, geo: int) -> str:
    dates = sales.dates[first:stop][absent[first:stop, geo]]
    return (
        f'{sales.name}: treated geo "{sales.geos[geo]}" has no sales on {len(dates)} dates, the last being '
        f"{dates[-1].date()}. Add those rows, with 0 if it sold nothing, or exclude the geo."
    )


def _notices(zeros: int, interpolated: int, dropped: NDArray[np.str_]) -> tuple[str, ...]:
    notices = []
    if zeros:
        notices.append(f"{zeros} absent values count as zero, since those geos often sell next to nothing.")
    if interpolated:
        notices.append(f"{interpolated} values absent from the history were filled in from their neighbours.")
    if len(dropped):
        notices.append(
            f"These geos have gaps in their sales and are not used as controls: {', '.join(dropped)}."
        )
    return tuple(notices)
