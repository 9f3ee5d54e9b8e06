"""What the model concludes about a panel before it is fitted. A stored fit keeps these conclusions."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Link:
    """How a driven channel's exposure answers that of its drivers. `funnel.py` has the formula."""

    channel: str
    drivers: tuple[str, ...]
    weights: tuple[float, ...]  # each driver's part, adding up to one
    carryover: float
    bend: float  # 0 where the demand that a driver creates is in proportion to its exposure
    share: float  # of the channel's exposure that its drivers create
    share_sd: float  # on the logit scale


@dataclass(frozen=True)
class Drift:
    """The channels whose effect moves freely, and the days between which it does."""

    channels: tuple[str, ...]
    start: date
    end: date


@dataclass(frozen=True)
class Adjustments:
    odd_weeks: tuple[date, ...] = ()  # whose outcome lies so far out that it is left out of the likelihood
    followers: tuple[str, ...] = ()  # channels whose cost follows the outcome, as a commission does
    links: tuple[Link, ...] = ()  # each after those of its drivers
    drift: Drift | None = None

    @property
    def drifting(self) -> tuple[str, ...]:
        return self.drift.channels if self.drift else ()
