"""Figures that look like a slip."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from ..panel import Floats, Panel
from .series import Series

QUARTER = 13
# Less money than this cannot matter: a share of a quarter's budget, or of all that the channel has spent.
_OF_BUDGET, _OF_CHANNEL = 0.015, 0.012
_OF_OUTCOME = 0.1  # of a usual week's total
_SHOWN = 4


@dataclass(frozen=True, eq=False)
class Suspect:
    """A series, in the weeks that start from `first` to `last`.

    finding: what is odd, after its likeliest cause.
    remedy: the step that mends it.
    mend: gives the panel as it would be without the slip. None where the size alone shows that it matters.
    """

    series: Series
    first: date
    last: date
    finding: str
    remedy: str
    mend: Callable[[Panel], Panel] | None

    @classmethod
    def of(
        cls, series: Series, panel: Panel, weeks: slice, finding: str, remedy: str, expected: Floats | None
    ) -> "Suspect":
        """`expected` is what the series likely was in those weeks."""

        def mend(given: Panel) -> Panel:
            values = series.of(given)
            values[weeks] = np.where(np.isnan(values[weeks]), np.nan, np.asarray(expected))
            return series.replaced(given, values)

        days = panel.weeks[weeks]
        return cls(
            series, days[0].date(), days[-1].date(), finding, remedy, None if expected is None else mend
        )

    def __str__(self) -> str:
        return f"{self.finding} {self.remedy}"

    @property
    def key(self) -> tuple[str, date, date]:
        """What tells it from others: its series, and its first and last week."""
        return str(self.series), self.first, self.last

    def weeks(self, panel: Panel) -> np.ndarray:
        """(week,): whether each week of the panel is among the suspect ones."""
        return np.asarray(
            (panel.weeks >= pd.Timestamp(self.first)) & (panel.weeks <= pd.Timestamp(self.last))
        )

    def overlaps(self, other: "Suspect") -> bool:
        return self.series == other.series and self.first <= other.last and other.first <= self.last

    def could_matter(self, panel: Panel) -> bool:
        """Whether enough is at stake to be worth a refit."""
        if self.mend is None or self.series.measure == "control":
            return True
        given, expected = self.series.of(panel), self.series.of(self.mend(panel))
        gap = np.nan_to_num(np.abs(given - expected))
        if self.series.measure == "outcome":
            return bool(gap.sum() > _OF_OUTCOME * np.nanmedian(panel.outcome.sum(axis=1)))
        whole = Series(self.series.measure, self.series.name).of(self.mend(panel))
        if gap.sum() > _OF_CHANNEL * whole.sum():
            return True
        budget = np.abs(panel.spend[-QUARTER:]).sum()
        return self.series.measure == "spend" and bool(gap[-QUARTER:].sum() > _OF_BUDGET * budget)


def listed(suspects: Sequence[Suspect]) -> list[str]:
    """Return the first few with their remedies, and the others by name, since a release confirms them all."""
    others = "; ".join("{} from {} to {}".format(*suspect.key) for suspect in suspects[_SHOWN:])
    return [*map(str, suspects[:_SHOWN]), *([f"Also suspect: {others}."] if others else [])]


def mended(panel: Panel, suspects: Iterable[Suspect]) -> Panel:
    for suspect in suspects:
        panel = suspect.mend(panel) if suspect.mend else panel
    return panel
