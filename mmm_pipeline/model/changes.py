"""The steps by which channels' effects may change: at the days that the settings name, and where they drift."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import numpy as np

from ..config.model import ModelSettings
from ..panel import Floats, Panel
from .adjustments import Drift
from .drivers import DAYS_A_YEAR

_STEP_DAYS = 91
_MOST_STEPS = 12


@dataclass(frozen=True)
class Step:
    """The log of a channel's effect moves evenly from `start` to `end`, and then stays where it is."""

    channel: str
    start: date
    end: date
    drift_sd: float  # for each unit of the channel's `drift`. It is zero for a jump that was declared

    def progress(self, panel: Panel) -> Floats:
        """Return the share of the step that has been taken in each week, on average over its days."""
        day = np.arange(7 * len(panel.weeks)).reshape(-1, 7) + (panel.first_day - self.start).days
        return np.clip((day + 1) / ((self.end - self.start).days + 1), 0, 1).mean(axis=1)


def steps_of(settings: ModelSettings, drift: Drift | None) -> list[Step]:
    """Return the declared jumps, and for each drifting channel a random walk by quarters."""
    steps = [Step(name, day, day, 0.0) for name, own in settings.channels.items() for day in own.changes]
    if drift:
        days = (drift.end - drift.start).days
        count, years = min(max(round(days / _STEP_DAYS), 1), _MOST_STEPS), days / DAYS_A_YEAR
        knots = [drift.start + timedelta(days * i // count) for i in range(count + 1)]
        for name in drift.channels:
            steps += [Step(name, start, end, np.sqrt(years / count)) for start, end in pairwise(knots)]
    return steps
