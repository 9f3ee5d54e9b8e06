"""An experiment as two tables of spend, for a model that can only be asked about whole weeks."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np

from ..anchors import Anchor
from ..panel import Floats, Panel

_NEIGHBOURING_WEEKS = 4


@dataclass(frozen=True, eq=False)
class Arms:
    """`low` and `high` are spend by (week, geo, channel). `read` is the share of each week that was measured."""

    anchor: Anchor
    low: Floats
    high: Floats
    read: Floats

    @classmethod
    def of(cls, anchor: Anchor, panel: Panel) -> Self:
        first, last = anchor.averaged_over or (panel.first_day, panel.last_day)
        first, last = anchor.start or first, anchor.end or last
        changed, usual = _share_of_weeks(panel, first, last), panel.spend.clip(0)
        geos = np.isin(panel.geos, anchor.geos) | (panel.is_national or not anchor.geos)
        cells = changed[:, None, None] * np.outer(geos, np.isin(panel.channels, anchor.channels))
        recorded = {"low": anchor.spend_low, "high": anchor.spend_high}.get(anchor.recorded, 1)
        near = np.convolve(changed, np.ones(2 * _NEIGHBOURING_WEEKS + 1))[_NEIGHBOURING_WEEKS:][
            : len(changed)
        ]
        around = (near > 0) & (changed == 0)
        if (
            recorded != 1 and around.any()
        ):  # The files show the test, so the weeks around it stand for the usual.
            usual = np.where(cells > 0, usual[around].mean(axis=0), usual)
        low, high = (usual * (1 + cells * (arm - 1)) for arm in (anchor.spend_low, anchor.spend_high))
        return cls(anchor, low, high, _share_of_weeks(panel, first, anchor.last_read or last))

    @property
    def spend(self) -> float:
        """The money between the arms, as the anchor states it or else as the files show it."""
        return self.anchor.spend or float((self.high - self.low).sum())

    def result(self, extra_outcome: Floats) -> Floats:
        """Return the experiment's result on its own scale, from the high arm's extra outcome by (draw, week)."""
        roas = extra_outcome @ self.read / (self.high - self.low).sum()
        if self.anchor.metric == "cpa":
            return 1 / roas
        return roas * self.spend if self.anchor.metric == "lift" else roas


def _share_of_weeks(panel: Panel, first: date, last: date) -> Floats:
    day = np.arange(7 * len(panel.weeks)).reshape(-1, 7)
    return ((day >= (first - panel.first_day).days) & (day <= (last - panel.first_day).days)).mean(axis=1)
