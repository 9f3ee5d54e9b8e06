"""Lays out each experiment as it was run, for the response function to replay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from ..anchors import Anchor
from ..errors import InputError
from ..panel import Floats, Panel
from .funnel import Funnel
from .media import Media

NEIGHBOURING_WEEKS = 4


@dataclass(frozen=True, eq=False)
class Rows:
    """One row for each channel, geo, week and arm. A result is the weighted sum of its rows' responses."""

    channel: Any
    geo: Any
    week: Any
    weight: Floats
    exposure: Floats  # (row, lag)
    pulls: Floats  # (row, 2, lag): of the channel's drivers, in this arm and as recorded

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        names = ("channel", "geo", "week", "weight", "exposure", "pulls")
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def times(self, factor: float) -> "Rows":
        return replace(self, weight=self.weight * factor)


@dataclass(frozen=True, eq=False)
class Replay:
    """An experiment's rows, which add up to its incremental outcome, and the money between its arms."""

    rows: Rows
    spend: float

    @property
    def per_spend(self) -> Rows:
        return self.rows.times(1 / self.spend)


def replay(anchor: Anchor, media: Media) -> Replay:
    panel = media.panel
    place = _place(anchor, panel)
    exposure, spend = _usual(anchor, media)
    history = media.with_lead_in(exposure, place)
    parts, money = [], 0.0
    for share, changed, read in _phases(anchor, panel):
        money += share * (anchor.spend_high - anchor.spend_low) * spend[..., changed].sum()
        # An undated anchor is an average over its period, so what carries into the period is part of it.
        touched = np.concatenate([np.zeros(media.max_lag, bool), changed]) | (anchor.start is None)
        for sign, arm in ((1, anchor.spend_high), (-1, anchor.spend_low)):
            channels, run, pulls = _with_downstream(anchor, media, history * np.where(touched, arm, 1.0))
            lagged = media.lagged(run)
            channel, geo, week = np.nonzero(read & lagged.any(axis=-1))
            weight = np.full(len(week), sign * share)
            at = channel, geo, week
            pulled = media.lagged(pulls)[:, *at].swapaxes(0, 1)
            parts.append(Rows(channels[channel], place[1][0, geo], week, weight, lagged[at], pulled))
    is_paid = any(name in panel.paid for name in anchor.channels)
    if not parts or not sum(len(part.week) for part in parts) or (is_paid and money <= 0):
        raise InputError(
            f'Anchor "{anchor.id}": the spend files show nothing for {"+".join(anchor.channels)} on its dates, '
            "so there is no usual spend to scale. Correct the dates, or set `recorded` to low if the files "
            "show the test's pause."
        )
    return Replay(Rows.join(parts), money)


def shown_in_history(anchor: Anchor, panel: Panel) -> Any:
    """(geo, week): the cells whose outcome holds the experiment itself, and would count it twice."""
    cells = np.zeros(panel.outcome.T.shape, bool)
    if anchor.recorded == "usual" or not (anchor.start and anchor.last_read):
        return cells
    geos = _place(anchor, panel)[1][0]
    if anchor.recorded == "both":
        if panel.is_national:  # The result is a difference between geos, which their sum does not show.
            return cells
        # A week that is left out whole costs the sampler nothing, where each single cell costs a parameter.
        geos = slice(None) if 2 * len(geos) > len(panel.geos) else geos
    cells[geos] = _days(panel, anchor.start, anchor.last_read).any(axis=1)
    return cells


def _with_downstream(anchor: Anchor, media: Media, arm: Floats) -> tuple[Any, Floats, Floats]:
    """Return the tested channels and those that they drive, with their exposure in this arm and the pulls on it."""
    funnel, (tested, geos) = Funnel(media), map(np.ravel, _place(anchor, media.panel))
    if not (below := funnel.below(anchor.channels)):
        return tested, arm, np.ones((2, *arm.shape))
    channels = np.union1d(tested, [*map(media.panel.channels.index, below)])
    recorded = media.with_lead_in(media.exposure)[:, geos]
    changed = recorded.copy()
    changed[tested] = arm
    return channels, changed[channels], funnel.pulls(changed, recorded)[:, channels]


def _place(anchor: Anchor, panel: Panel) -> Any:
    named = anchor.geos if anchor.geos and not panel.is_national else panel.geos
    return np.ix_(
        [panel.channels.index(name) for name in anchor.channels], [panel.geos.index(geo) for geo in named]
    )


def _days(panel: Panel, first: date, last: date) -> Any:
    """(week, day of the week): whether the day lies from `first` to `last`."""
    day = np.arange(7 * len(panel.weeks)).reshape(-1, 7)
    return (day >= (first - panel.first_day).days) & (day <= (last - panel.first_day).days)


def _phases(anchor: Anchor, panel: Panel) -> Iterator[tuple[float, Any, Any]]:
    """A test with part weeks as a mix of whole-week tests: each one's share, its changed weeks and its read ones.

    Each day of the week is in the test for a whole number of weeks. Thinning a part week's spend instead would
    put it on a flatter part of the curve than the test ever saw.
    """
    if anchor.start and anchor.end and anchor.last_read:
        changed, read = _days(panel, anchor.start, anchor.end), _days(panel, anchor.start, anchor.last_read)
    else:
        changed = read = _days(panel, *(anchor.averaged_over or (panel.first_day, panel.last_day)))
    patterns = Counter((changed[:, day].tobytes(), read[:, day].tobytes()) for day in range(7))
    for (changed_weeks, read_weeks), days in patterns.items():
        if any(changed_weeks):
            yield days / 7, np.frombuffer(changed_weeks, bool), np.frombuffer(read_weeks, bool)


def _usual(anchor: Anchor, media: Media) -> tuple[Floats, Floats]:
    """The exposure and the spend that would have run with no test, in the anchor's channels and geos."""
    panel = media.panel
    place = _place(anchor, panel)
    exposure, spend = media.exposure[place], np.maximum(panel.spend.T, 0)[place]
    if anchor.recorded == "usual" or not (anchor.start and anchor.end):
        return exposure, spend

    share = _days(panel, anchor.start, anchor.end).mean(axis=1)
    tested = share > 0
    if anchor.recorded == "both":
        unit = media.unit
        return (
            (_spread_as_usual(media.exposure * unit, tested, media.size) / unit)[place],
            _spread_as_usual(np.maximum(panel.spend.T, 0), tested, media.size)[place],
        )
    arm = anchor.spend_low if anchor.recorded == "low" else anchor.spend_high
    near = (
        np.convolve(tested, np.ones(2 * NEIGHBOURING_WEEKS + 1))[NEIGHBOURING_WEEKS:][: len(tested)] > 0
    ) & ~tested
    if arm == 1 or not (near.any() or anchor.spend):
        return exposure, spend
    if not anchor.spend:
        return tuple(
            np.where(tested, values[..., near].mean(axis=-1, keepdims=True), values)
            for values in (exposure, spend)
        )

    # The money that the recorded arm lacks, or has too much of, spread as the spend around the test is.
    mix = spend[..., near | tested].sum(axis=-1, keepdims=True) + 1e-12
    lacking = anchor.spend * (1 - arm) / (anchor.spend_high - anchor.spend_low)
    restored = lacking * (mix / mix.sum()) * (share / share.sum())
    bought = restored * media.exposure_per_spend[place][..., None] / media.unit[place]
    return np.maximum(exposure + bought, 0), np.maximum(spend + restored, 0)


def _spread_as_usual(values: Floats, tested: Any, size: Floats) -> Floats:
    """Return (channel, geo, week) values with each tested week's total split between geos as in other weeks."""
    usual = values[..., ~tested].sum(axis=-1, keepdims=True)
    usual = np.where(usual.any(axis=1, keepdims=True), usual, size[:, None])
    shares = usual / usual.sum(axis=1, keepdims=True)
    return np.where(tested, shares * values.sum(axis=1, keepdims=True), values)
