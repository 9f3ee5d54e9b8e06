"""A finished test of several channels, reduced to one regression across its geos."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...panel import Floats
from .baseline import Baseline, Forecast
from .delivery import Delivery
from .regression import Estimates, Regression, affordable
from .weeks import Mask

# Below this share of the designed difference in spend, or this many errors, the arms are too weak an instrument.
_LEAST_DELIVERED, _LEAST_ERRORS = 0.15, 3.0
_LEAST_SPARE_GEOS = 2


@dataclass(frozen=True, eq=False)
class Reading:
    """`used` marks the geos that are compared. Results are for the channels in `read`, in that order.

    `drives` is (channel, channel): whether the first creates demand for the second.
    """

    delivery: Delivery
    used: Mask
    drives: Mask

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.delivery.weeks.of_geos(self.used))

    @cached_property
    def forecast(self) -> Forecast:
        weeks = self.delivery.weeks
        return self.baseline.forecast(len(weeks.sales) - weeks.history)

    @cached_property
    def obstacles(self) -> dict[int, str]:
        """The channels that cannot be read, each with the reason."""
        found: dict[int, str] = {}
        for channel in range(self._arms.shape[1]):
            if reason := self._obstacle(channel, [other for other in range(channel) if other not in found]):
                found[channel] = reason
        return found

    @property
    def read(self) -> list[int]:
        return [channel for channel in range(self._arms.shape[1]) if channel not in self.obstacles]

    @cached_property
    def regression(self) -> Regression:
        """Spend that a driver's arms set off counts toward the driver, as it does when the model replays a test."""
        arms, spend = self._arms[:, self.read], self._spend[:, self.read]
        covariates = affordable(self.baseline.patterns, len(self.read))
        first_stage = Regression(arms, arms, self.forecast.weight, covariates)
        set_off = arms @ (first_stage.influence @ spend * self.drives[np.ix_(self.read, self.read)])
        return replace(first_stage, spend=spend - set_off)

    @cached_property
    def gaps(self) -> Floats:
        """(week of the read, geo): sales above the forecast, per unit of the geo's size."""
        baseline, history = self.baseline, self.delivery.weeks.history
        expected = np.outer(baseline.level[history:], 1 + self.forecast.departure)
        return np.nan_to_num(baseline.weeks.sales[history:] / baseline.size - expected)

    @cached_property
    def roas(self) -> Estimates:
        """The outcome for each unit of money between a channel's arms."""
        return self.regression.estimate(self.gaps.sum(axis=0))

    def arms_of(self, channel: int) -> tuple[float, float]:
        """Return the low and the high arm as they were delivered, with the geos weighed as in the estimate."""
        usual = self.delivery.usual[self.used, channel] / self.baseline.size
        pull = self.forecast.weight * self._arms[:, channel] * usual
        multiples = np.nan_to_num(self.delivery.multiples[self.used, channel])
        low, high = (np.average(multiples, weights=np.maximum(side * pull, 0)) for side in (-1, 1))
        return max(round(float(low), 2), 0.0), round(float(high), 2)

    def _obstacle(self, channel: int, others: list[int]) -> str:
        arms, spend, weight = self._arms[:, [channel]], self._spend[:, channel], self.forecast.weight
        if not self.delivery.usual[self.used, channel].sum() > 0:
            return "It spent nothing between the test's start and end."
        if len(weight) - len(others) - 2 < _LEAST_SPARE_GEOS:
            return (
                f"Only {len(weight)} of the design's geos have complete sales: too few for so many channels."
            )
        active = self.delivery.usual[self.used, channel] > 0
        signs = self.delivery.asked[self.used][:, [*others, channel]]
        columns = np.column_stack([np.ones(len(weight)), signs])
        if not np.ptp(signs[active, -1]) or np.linalg.matrix_rank(columns, 1e-6) < columns.shape[1]:
            return "In the geos that can be read, its arms cannot be told from each other or from other channels'."
        first_stage = Regression(arms, arms, weight)
        (share,), (error,) = first_stage.influence @ spend, first_stage.standard_error(spend)
        if share < -max(_LEAST_DELIVERED, _LEAST_ERRORS * error):
            return (
                "Its high geos spent less than its low ones. If the arms were swapped, swap them in the file."
            )
        low, high = self.arms_of(channel)
        if share < max(_LEAST_DELIVERED, _LEAST_ERRORS * error) or high <= low:
            return (
                f"Its arms differed in spend by {share:.0%} of what the design asked, so it was hardly tested. "
                "Check that this is the design that ran, and on these dates."
            )
        return ""

    @cached_property
    def _arms(self) -> Floats:
        return self.delivery.designed[self.used] / self.baseline.size[:, None]

    @cached_property
    def _spend(self) -> Floats:
        return self.delivery.extra[self.used] / self.baseline.size[:, None]
