"""How channels create the demand for others, as TV fills brand search.

A driven channel's exposure is in proportion to 1 - share + share × pull. The pull is its drivers' exposure, carried
over and saturated, and is about one in an average week. The outcome's likelihood sees the exposure that really ran,
so a link acts only where spend is changed: in a replayed test, in total ROAS and in a plan.
"""

from dataclasses import dataclass

import numpy as np

from ..panel import Floats
from .adjustments import Link
from .curves import driven_ratio
from .media import Media


@dataclass(frozen=True, eq=False)
class Funnel:
    """Exposures are on the model's scale, with axes (channel, geo, week)."""

    media: Media

    @property
    def links(self) -> tuple[Link, ...]:
        return self.media.adjustments.links

    def below(self, channels: tuple[str, ...]) -> tuple[str, ...]:
        """Return the channels that these drive, directly or through others."""
        found: list[str] = []
        for link in self.links:
            if {*channels, *found} & {*link.drivers}:
                found.append(link.channel)
        return tuple(found)

    def pull(self, link: Link, exposure: Floats) -> Floats:
        """Return the (geo, week) demand that the drivers create."""
        media, drivers = self.media, [*map(self.media.panel.channels.index, link.drivers)]
        lag_weights = link.carryover ** np.arange(media.max_lag + 1.0)

        def response(series: Floats) -> Floats:
            stock = media.lagged(media.padded(series[drivers])) @ lag_weights / lag_weights.sum()
            return stock / (1 + link.bend * stock)

        usual = response(media.exposure).mean(axis=-1) @ media.size / media.size.sum()
        return np.tensordot(link.weights / (usual + 1e-12), response(exposure), 1)

    def pulls(self, changed: Floats, usual: Floats) -> Floats:
        """Return the (2, channel, geo, week) pull on each channel under `changed`, and under `usual`.

        `changed` holds only what was changed on purpose. Down a chain, each link passes on its estimated share.
        """
        changed, found = changed.copy(), np.ones((2, *usual.shape))
        for link in self.links:
            i = self.media.panel.channels.index(link.channel)
            found[:, i] = self.pull(link, changed), self.pull(link, usual)
            changed[i] *= driven_ratio(link.share, *found[:, i])
        return found
