"""What a spend source shows that the panel no longer does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..tables import fold
from ..tables.table import Mask
from .channels import LoadedSpend
from .measures import Weekly
from .periods import Periods, WeekParts


@dataclass(frozen=True, eq=False)
class SpendDetails:
    """Each mask is (week,), by channel as the source spells it.

    ended: the settings say that the channel has ended, and this is its last week or a later one.
    absent: there is no row, in a source that otherwise writes a zero where the channel pauses.
    unmapped: the `day`, `label` and `spend` of each row that belongs to no channel.
    """

    name: str
    ended: Mapping[str, Mask]
    absent: Mapping[str, Mask]
    unmapped: pd.DataFrame

    @classmethod
    def of(cls, media: LoadedSpend, weekly: Weekly, weeks: Periods) -> Self:
        absent = dict(_absent(media, weekly, weeks))
        return cls(media.rows.name, _ended(media, weekly), absent, media.unmapped)


def _ended(media: LoadedSpend, weekly: Weekly) -> dict[str, Mask]:
    source, ended = media.source, dict[str, Mask]()
    for (_, name), values in weekly.items():
        if source.ended is True or source.end or fold(name) in map(fold, source.ended or ()):
            # The last week with spend may be a part of one.
            weeks = np.cumsum(np.count_nonzero(values, axis=1)[::-1] > 0)[::-1] <= 1
            ended[name] = weeks | ended.get(name, False)
    return ended


def _absent(media: LoadedSpend, weekly: Weekly, weeks: Periods) -> Iterator[tuple[str, Mask]]:
    if media.source.missing == "zero":
        return
    parts = WeekParts.between(media.rows.periods, weeks)
    for name, cells in media.of_kind("spend").items():
        written, spent = parts.weeks_touching(cells.has_figure), weekly["spend", name].any(axis=1)
        absent = ~written & np.logical_or.accumulate(spent)
        if (written & ~spent & np.logical_or.accumulate(spent)).sum() >= 3 and absent.any():
            yield name, absent
