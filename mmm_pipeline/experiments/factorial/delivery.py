"""What the geos really spent, beside what the design asked of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...ledger import GeoDesign
from ...panel import Floats
from .weeks import GeoWeeks, Mask

# A geo has strayed if it is off by this share of the swing, and by this many SDs of its ordinary variation.
_OF_SWING, _SDS = 0.5, 3.5


@dataclass(frozen=True, eq=False)
class Delivery:
    """`weeks` has every geo, and the design's channels. Arrays are (geo, channel).

    Usual spend is each week's total, split between the geos as it was before the test.
    """

    weeks: GeoWeeks
    design: GeoDesign

    @cached_property
    def asked(self) -> Floats:
        """The design's multiples."""
        return self.weeks.multiples_of(self.design)

    @cached_property
    def usual(self) -> Floats:
        """Between the test's start and end."""
        return self._shares * (self._during @ self._totals)

    @cached_property
    def designed(self) -> Floats:
        """The spend above usual, had every geo done as it was asked."""
        return self.usual * (self.asked / self._mean_asked - 1)

    @cached_property
    def extra(self) -> Floats:
        """The spend above usual in the whole read, so that a late finish counts. As designed where it is unknown."""
        return np.where(self.weeks.delivered, self._above_usual(self._read), self.designed)

    @cached_property
    def multiples(self) -> Floats:
        """Between the start and the end, as multiples of usual spend. NaN where there is none."""
        extra = np.where(self.weeks.delivered, self._above_usual(self._during > 0), self.designed)
        return 1 + extra / np.where(self.usual > 0, self.usual, np.nan)

    def compliance(self, channel: int, named: Mask) -> pd.DataFrame:
        """Return a row for each of the `named` geos, or none if the channel's spend is not known by geo."""
        asked, found = self.asked[:, channel], self.multiples[:, channel]
        shown = named & ~np.isnan(found) & self.weeks.delivered[channel]
        # The median geo sets the scale, so that one large geo that strays does not put all the others off.
        ratios = found[shown & (asked > 0)] / asked[shown & (asked > 0)]
        found = found / ((np.median(ratios) if len(ratios) else 1.0) or 1.0)
        allowed = np.maximum(_OF_SWING * np.ptp(asked[named]) / 2, _SDS * self._variation(channel) * asked)
        table = {"geo": self.weeks.geos, "multiple": asked, "delivered": found}
        return pd.DataFrame(table | {"complied": np.abs(found - asked) <= allowed})[shown]

    def _above_usual(self, weeks: Mask) -> Floats:
        return self.weeks.spend[weeks].sum(axis=0) - self._shares * self._totals[weeks].sum(axis=0)

    def _variation(self, channel: int) -> float:
        """The SD of a geo's spend against its usual share, over earlier stretches as long as the test."""
        count, usual = self.weeks.history, self._shares[:, channel]
        length = max(min(round(self._during.sum()), count // 2), 1)
        stretches = self.weeks.spend[count % length : count, usual > 0, channel]
        stretches = stretches.reshape(count // length, length, -1).sum(axis=1)
        stretches = stretches[stretches.sum(axis=1) > 0]
        misses = np.abs(stretches / stretches.sum(axis=1, keepdims=True) / usual[usual > 0] - 1)
        return 1.5 * float(np.median(misses)) if misses.size else 0.0

    @cached_property
    def _shares(self) -> Floats:
        return self.weeks.usual_shares

    @cached_property
    def _totals(self) -> Floats:
        return self.weeks.spend.sum(axis=1)

    @property
    def _mean_asked(self) -> Floats:
        return np.maximum((self._shares * self.asked).sum(axis=0), 1e-9)

    @property
    def _read(self) -> Mask:
        return self.weeks.seen & (np.arange(len(self._totals)) >= self.weeks.history)

    @property
    def _during(self) -> Floats:
        return self.weeks.share_between(self.design.start, self.design.end) * self._read
