"""What the files and the anchors table say about the spend, which the panel no longer shows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from ..ingest import Reading
from ..ingest.channels import LoadedSpend
from ..ingest.periods import WeekParts
from ..ledger import split_names
from ..panel import Panel
from ..tables import fold
from ..tables.table import Mask
from .series import Series
from .suspect import QUARTER, Suspect

_OF_BUDGET = 0.04


@dataclass(frozen=True, eq=False)
class Context:
    """Each mask is (week,), by channel.

    declared: the spend was changed on purpose, in an experiment or by ending the channel.
    absent: there is no row, in a file that otherwise writes a zero where the channel pauses.
    unmapped: spend that belongs to no channel.
    """

    declared: Mapping[str, Mask] = field(default_factory=dict)
    absent: Mapping[str, Mask] = field(default_factory=dict)
    unmapped: tuple[Suspect, ...] = ()

    @classmethod
    def of(cls, reading: Reading) -> Self:
        """Return what the files say. `with_tests` adds the anchors table."""
        panel, sources = reading.panel, reading.media
        spelling = {fold(name): name for name in panel.channels}
        ended = [(spelling[fold(name)], weeks) for own in sources for name, weeks in _ended(own, reading)]
        absent = {spelling[fold(name)]: weeks for own in sources for name, weeks in _absent(own, reading)}
        return cls(_merged(ended), absent, tuple(each for own in sources for each in _unmapped(own, panel)))

    def with_tests(self, anchors: pd.DataFrame, panel: Panel) -> Self:
        """Return it with the weeks of the experiments in the ledger's table declared too."""
        return replace(self, declared=_merged([*self.declared.items(), *_tested(anchors, panel)]))


def _merged(masks: Iterable[tuple[str, Mask]]) -> dict[str, Mask]:
    merged: dict[str, Mask] = {}
    for channel, weeks in masks:
        merged[channel] = weeks | merged.get(channel, False)
    return merged


def _ended(media: LoadedSpend, reading: Reading) -> Iterator[tuple[str, Mask]]:
    source = media.source
    for (_, name), values in reading.weekly[media].items():
        if source.ended is True or source.end or fold(name) in map(fold, source.ended or ()):
            # The last week with spend may be a part of one.
            yield name, np.cumsum(np.count_nonzero(values, axis=1)[::-1] > 0)[::-1] <= 1


def _absent(media: LoadedSpend, reading: Reading) -> Iterator[tuple[str, Mask]]:
    if media.source.missing == "zero":
        return
    parts = WeekParts.between(media.rows.periods, reading.weeks)
    for name, cells in media.of_kind("spend").items():
        written, spent = (
            parts.weeks_touching(cells.has_figure),
            reading.weekly[media]["spend", name].any(axis=1),
        )
        absent = ~written & np.logical_or.accumulate(spent)
        if (written & ~spent & np.logical_or.accumulate(spent)).sum() >= 3 and absent.any():
            yield name, absent


def _tested(anchors: pd.DataFrame, panel: Panel) -> Iterator[tuple[str, Mask]]:
    """A test that is still running has not said yet whether the files show it."""
    shown = anchors[(anchors["recorded"] != "usual") | (anchors["status"] == "pending")]
    for row in shown.dropna(subset=["start", "end"]).itertuples():
        weeks = (panel.weeks > row.start - pd.Timedelta(weeks=1)) & (panel.weeks <= row.end)
        yield from ((name, weeks) for name in split_names(str(row.channel), panel.channels)[0])


def _unmapped(source: LoadedSpend, panel: Panel) -> Iterator[Suspect]:
    for weeks in (slice(-QUARTER, None), slice(None)):
        first = panel.weeks[weeks][0].date()
        stray = source.unmapped[
            source.unmapped["day"].between(pd.Timestamp(first), pd.Timestamp(panel.last_day))
        ]
        if (amount := stray["spend"].sum()) > _OF_BUDGET * panel.spend[weeks].sum():
            label = str(stray.groupby("label")["spend"].sum().idxmax())
            finding = (
                f"A campaign seems to be new or renamed: {source.rows.name} has a spend of {amount:,.0f} "
                f'since {first} that belongs to no channel, most of all under "{label}".'
            )
            remedy = "List it under a channel in mmm.yaml, or leave it out with where_not."
            yield Suspect.of(Series("spend", label), panel, weeks, finding, remedy, None)
            return
