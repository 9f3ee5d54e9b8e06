"""Whether the data can support a mix model at all. These checks need no fit, and hold no run."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations

import numpy as np

from ..config import Settings
from ..panel import LEAST_ACTIVE_WEEKS, Floats, Panel
from ..results import Check
from .wording import amount, listing, quoted

WEEKS_PER_TERM = 8
TOGETHER = 0.9
CALENDAR_SHARE = 0.9
LEAST_VARIATION = 0.1
NEARLY_OUTCOME = 0.95
MEDIA_SHARE = 0.5

_SHOWN = 6
_PRICE = re.compile(r"pri[cxs]|preis|precio|promo|discount|rabat|markdown|mrkdn|offer|deal|coupon|aov", re.I)
_HOLIDAY = re.compile(r"holiday|hldy|event|christmas|xmas|easter|black.?friday|thanksgiving|feiertag", re.I)
FUNNEL_STEP = re.compile(
    r"visit|session|traffic|click|page.?view|\bleads?\b|sign.?up|install|add.?to.?cart", re.I
)


@dataclass(frozen=True, eq=False)
class _Data:
    panel: Panel
    settings: Settings
    unmapped: Mapping[str, Mapping[str, float]]

    @cached_property
    def spend(self) -> dict[str, Floats]:
        """National weekly spend of each paid channel."""
        national = self.panel.spend.sum(axis=1)
        return {name: national[:, self.panel.channels.index(name)] for name in self.panel.paid}

    @cached_property
    def varying(self) -> dict[str, Floats]:
        """The paid channels whose spend changes, standardised."""
        standard = {
            name: self.standard(self.panel.spend[..., self.panel.channels.index(name)]) for name in self.spend
        }
        return {name: values for name, values in standard.items() if values.any()}

    @cached_property
    def controls(self) -> dict[str, Floats]:
        values = self.panel.control_values
        return (
            {}
            if values is None
            else {name: self.standard(values[..., i]) for i, name in enumerate(self.panel.controls)}
        )

    @cached_property
    def calendar(self) -> Floats:
        """(modelled week, term): an orthonormal basis of a quadratic trend and the yearly season."""
        years = np.flatnonzero(~self.panel.excluded) * 7 / 365.25
        waves = [wave(2 * np.pi * order * years) for order in (1, 2, 3) for wave in (np.sin, np.cos)]
        return np.linalg.qr(np.column_stack([years**0, years, years**2, *waves]))[0]

    def standard(self, values: Floats) -> Floats:
        """(modelled week, geo), of unit length. Each geo is centred and scaled, so size explains nothing."""
        centred = values[~self.panel.excluded] - values[~self.panel.excluded].mean(axis=0)
        length = np.linalg.norm(centred, axis=0)
        moves = length > 1e-9 * np.abs(values[~self.panel.excluded]).max(axis=0)
        return np.asarray(centred / np.where(moves, length, np.inf) / np.sqrt(max(moves.sum(), 1)))

    def off_calendar(self, values: Floats) -> Floats:
        return values - self.calendar @ (self.calendar.T @ values)

    def week(self, index: int | np.integer) -> str:
        return f"{self.panel.weeks[index]:%Y-%m-%d}"


def _history(data: _Data) -> Iterator[str]:
    weeks, channels = int((~data.panel.excluded).sum()), len(data.panel.channels)
    # Geos add evidence, but much less than their number, since they share a calendar.
    needed = max(
        52, round(WEEKS_PER_TERM * (channels + len(data.controls) / 4) / len(data.panel.geos) ** 0.5)
    )
    if weeks < needed:
        yield (
            f"{weeks} weeks are few for {channels} channels and {len(data.controls)} controls; about "
            f"{needed} are needed. Add history, merge small channels or model by geo."
        )


def _moving_together(data: _Data) -> Iterator[str]:
    for one, other in combinations(data.varying, 2):
        if (correlation := np.vdot(data.varying[one], data.varying[other])) > TOGETHER:
            yield (
                f'"{one}" and "{other}" move together (correlation {correlation:.2f}): '
                "merge them or test one."
            )


def _calendar_only(data: _Data) -> Iterator[str]:
    if len(data.calendar) < 3 * data.calendar.shape[1]:
        return
    for name, values in data.varying.items():
        if (share := 1 - np.square(data.off_calendar(values)).sum()) > CALENDAR_SHARE:
            yield (
                f'Trend and season explain {share:.0%} of the changes in "{name}": '
                "only a test can tell them apart."
            )


def _variation(data: _Data) -> Iterator[str]:
    for name in data.panel.paid:
        spend = data.panel.spend[..., data.panel.channels.index(name)]
        active = np.count_nonzero(data.spend[name] > 0)
        if active < min(LEAST_ACTIVE_WEEKS, len(spend)):
            yield f'"{name}" has spend in {active} of {len(spend)} weeks, too few to measure it.'
        elif (spread := spend.std(axis=0).sum() / np.abs(spend).mean(axis=0).sum()) < LEAST_VARIATION:
            yield (
                f'"{name}" varies by only {spread:.0%} from week to week: '
                "vary or pause it to learn its effect."
            )


def _renamed(data: _Data) -> Iterator[str]:
    active = {name: np.flatnonzero(spend > 0) for name, spend in data.spend.items()}
    lasting = [name for name, weeks in active.items() if len(weeks) >= 4]
    for old, new in permutations(lasting, 2):
        if abs(active[new][0] - active[old][-1] - 1) > 2:
            continue
        ratio = np.median(data.spend[new][active[new][:8]]) / np.median(data.spend[old][active[old][-8:]])
        if 1 / 3 < ratio < 3:
            yield (
                f'"{old}" stops and "{new}" starts around {data.week(active[new][0])}. If it was renamed, '
                "list both "
                "under one name in channels."
            )


def _delivery(data: _Data) -> Iterator[str]:
    panel = data.panel
    for name in panel.paid if panel.exposure is not None else ():
        index = panel.channels.index(name)
        spend, exposure = panel.spend[..., index], np.asarray(panel.exposure)[..., index]
        undelivered = (spend > 0) & (exposure == 0)
        if spend[undelivered].sum() > 0.01 * spend.clip(0).sum():
            weeks = listing(map(data.week, np.flatnonzero(undelivered.any(axis=1))), 3)
            yield (
                f'"{name}" has spend of {amount(spend[undelivered].sum())} with no delivery, '
                f"in the week of {weeks}."
            )


def _unmapped(data: _Data) -> Iterator[str]:
    for file, totals in data.unmapped.items():
        if totals:
            yield (
                f"{file}: spend of {amount(sum(totals.values()))} belongs to no channel: {quoted(totals, 3)}."
            )


def _control_is_outcome(data: _Data) -> Iterator[str]:
    outcome = data.standard(data.panel.outcome)
    for name, values in data.controls.items():
        if abs(correlation := np.vdot(values, outcome)) > NEARLY_OUTCOME:
            yield (
                f'"{name}" nearly is the outcome (correlation {correlation:.2f}) and leaves media nothing '
                "to explain."
            )


def _control_follows_media(data: _Data) -> Iterator[str]:
    media = np.array([data.off_calendar(values).ravel() for values in data.varying.values()]).T
    freedom = (len(data.calendar) - data.calendar.shape[1]) * len(data.panel.geos)
    basis = np.linalg.qr(media)[0] if media.size and freedom > 4 * media.shape[1] + 10 else None
    for name, values in data.controls.items():
        rest = data.off_calendar(values).ravel()
        share = 0.0
        if basis is not None and rest @ rest > 1e-6 and not _HOLIDAY.search(name):
            unexplained = 1 - np.square(basis.T @ rest).sum() / (rest @ rest)
            share = 1 - unexplained * freedom / (freedom - basis.shape[1])
        if FUNNEL_STEP.search(name.replace("_", " ")) or (share > MEDIA_SHARE and not _PRICE.search(name)):
            evidence = f"spend explains {share:.0%} of it" if share > MEDIA_SHARE else "by its name"
            yield (
                f'"{name}" looks like a result of media ({evidence}). If it is, remove it, '
                "or it takes their credit."
            )


def _drivers(data: _Data) -> Iterator[str]:
    model = data.settings.model
    has_calendar = model.holidays or model.events or any(map(_HOLIDAY.search, data.controls))
    if not has_calendar and not any(map(_PRICE.search, data.controls)):
        yield (
            "There is no term for prices, promotions or holidays, and channels that move with those will take "
            "their credit. Add controls, or set model.holidays."
        )


_CHECKS: dict[str, tuple[Callable[[_Data], Iterator[str]], str]] = {
    "history_length": (_history, "There are enough weeks for the number of channels."),
    "channels_move_together": (_moving_together, "No two channels move as one."),
    "spend_follows_calendar": (_calendar_only, "No channel was found to move only with trend and season."),
    "spend_variation": (_variation, "Every channel's spend varies."),
    "renamed_channels": (_renamed, "No channel stops just as another starts."),
    "spend_without_delivery": (_delivery, "Where delivery is measured, spend comes with it."),
    "unmapped_spend": (_unmapped, "All spend belongs to a channel."),
    "control_is_outcome": (_control_is_outcome, "No control nearly is the outcome."),
    "control_follows_media": (_control_follows_media, "No control looks like a result of media."),
    "price_and_holidays": (_drivers, "There is a term for prices, promotions or holidays."),
}
READINESS_CHECKS = tuple(_CHECKS)


def readiness_checks(
    panel: Panel, settings: Settings, unmapped: Mapping[str, Mapping[str, float]]
) -> tuple[Check, ...]:
    """`unmapped` is the spend without a channel, by file and label."""
    data = _Data(panel, settings, unmapped)
    checks = []
    for name, (find, passed) in _CHECKS.items():
        found = list(find(data))
        rest = [f"There are {len(found) - _SHOWN} more."] if len(found) > _SHOWN else []
        checks.append(Check.of(name, found[:_SHOWN] + rest, passed))
    return tuple(checks)
