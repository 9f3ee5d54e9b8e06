"""Which weeks a period has. Plans and the look back share this rule, so their periods add up alike."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..config.periods import span_of

FORMATS = {"year": "%Y", "quarter": "%Y-Q%q", "month": "%Y-%m"}


def in_period(weeks: pd.DatetimeIndex, period: str) -> NDArray[np.bool_]:
    first, last = map(pd.Timestamp, span_of(period))
    return np.asarray((weeks >= first) & (weeks <= last))


def weeks_of(period: str, any_week: pd.Timestamp) -> pd.DatetimeIndex:
    """All the weeks of the period, where weeks start on the weekday of `any_week`."""
    first, last = map(pd.Timestamp, span_of(period))
    return pd.date_range(first + pd.Timedelta(days=(any_week - first).days % 7), last, freq="7D")


def period_names(weeks: pd.DatetimeIndex, unit: str) -> list[str]:
    """The `year`, `quarter` or `month` in which each week starts."""
    return list(weeks.to_period("D").strftime(FORMATS[unit]))
