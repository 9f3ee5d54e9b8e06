"""How much a channel that is `driven_by` others can spend. The current plan takes all of its demand."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...model import Fit
from ...model.curves import driven_ratio
from ...model.funnel import Funnel
from ...panel import Floats
from .outlook import Outlook


@dataclass(frozen=True, eq=False)
class Demand:
    """`around` is the (channel, geo, week) exposure from the data's end to the plan's, with nothing spent in the plan.

    `exposure_per_spend` is what money buys in each planned week. Both are on the model's scale.
    """

    fit: Fit
    outlook: Outlook
    around: Floats
    exposure_per_spend: Floats

    @property
    def channels(self) -> tuple[int, ...]:
        """The paid channels that are driven, each after its drivers."""
        panel = self.fit.panel
        return tuple(
            panel.channels.index(link.channel) for link in self._funnel.links if link.channel in panel.paid
        )

    @property
    def drivers(self) -> tuple[int, ...]:
        names = {name for link in self._funnel.links for name in link.drivers}
        return tuple(i for i, name in enumerate(self.fit.panel.channels) if name in names)

    def of(self, path: Floats, followers: Collection[int] = ()) -> tuple[Floats, Floats]:
        """(week, geo, channel) each: the demand under a calendar, and the part of its spend that buys anything.

        Channels that are not driven have no end of demand. `followers` take all of theirs, whatever the calendar says.
        """
        demand, served = np.full(path.shape, np.inf), path.copy()
        for link, usual in zip(self._funnel.links, self._usual_pulls, strict=True):
            if (i := self.fit.panel.channels.index(link.channel)) in self.channels:
                pull = self._funnel.pull(link, self._exposure(served))[:, -len(path) :]
                share = self.fit.values["driven_share"][:, i].mean()
                demand[..., i] = self.outlook.current[..., i] * driven_ratio(share, pull, usual).T
                served[..., i] = (
                    demand[..., i] if i in followers else np.minimum(path[..., i], demand[..., i])
                )
        return demand, served

    def served(self, path: Floats) -> Floats:
        """The calendar without any money beyond the demand."""
        return self.of(path)[1] if self.channels else path

    def followed(self, path: Floats, followers: Collection[int]) -> Floats:
        """The calendar with each of the `followers` spending all of its demand."""
        if not followers:
            return path
        return np.where(
            np.isin(np.arange(path.shape[-1]), list(followers)), self.of(path, followers)[0], path
        )

    def _exposure(self, path: Floats) -> Floats:
        coming = self.around.copy()
        coming[..., self.outlook.dates.left] += path.T * self.exposure_per_spend
        return np.concatenate([self.fit.design.media.exposure, coming], axis=-1)

    @cached_property
    def _funnel(self) -> Funnel:
        return Funnel(self.fit.design.media)

    @cached_property
    def _usual_pulls(self) -> list[Floats]:
        current = self.outlook.current
        return [
            self._funnel.pull(link, self._exposure(current))[:, -len(current) :]
            for link in self._funnel.links
        ]
