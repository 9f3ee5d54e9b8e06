"""Media by week: when the absence of a figure means zero, and when it means that the figure is not known."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..tables.table import Mask
from .channels import LoadedSpend, known_channel
from .measures import Key, PeriodSums, Weekly
from .periods import DAY, WEEK, WeekParts
from .sales import LATE
from .wording import counted, each, listing, quoted


@dataclass(frozen=True)
class Limit:
    """The first or last day that the modelled period can have, and why."""

    day: np.datetime64
    reason: str


def _activity(media: LoadedSpend) -> dict[Key, PeriodSums]:
    """Return what shows that each channel ran: its spend, or the exposure of an organic one."""
    paid = media.of_kind("spend")
    return {key: cells for key, cells in media.cells.items() if key[0] == "spend" or key[1] not in paid}


def _filled(media: LoadedSpend) -> Mask:
    return np.asarray(np.any([cells.has_figure for cells in _activity(media).values()], axis=0))


def _present(media: LoadedSpend) -> Mask:
    """Return whether the source has any row, by period and geo."""
    return np.asarray(np.any([cells.filled + cells.blank for cells in _activity(media).values()], axis=0))


def media_start(media: LoadedSpend) -> np.datetime64 | None:
    present = _present(media).max(axis=1)
    if media.source.missing == "zero" and media.rows.periods.unit == "day":
        return media.rows.periods.starts[0] - 6 * DAY  # The days before it in its first week are zero too.
    return media.span(present)[0] if present.any() else None


def media_ends(media: LoadedSpend) -> list[Limit]:
    """Return where the source stops, and where any channel that always ran stops shortly before it."""
    source, name, activity = media.source, media.rows.name, _activity(media)
    if source.ended is True or source.end or not _filled(media).any():
        return []
    channels = [channel for _, channel in activity]
    ended = {known_channel(media.rows, "ended", channel, channels) for channel in source.ended or ()}
    if ended == set(channels):
        return []
    only_channel = len(activity) == 1 and not _always_on(media, _filled(media))
    is_open = source.missing == "zero" or only_channel
    _, last = media.span(_present(media).max(axis=1) if is_open else _filled(media))
    limits = [Limit(last, f"{name} stops on {last}. If its spend really ended then, set ended: true on it")]
    for (_, channel), cells in activity.items():
        if source.missing == "zero" or channel in ended:
            continue
        # A long file leaves out the geos where nothing ran, but a wide one has a cell for each.
        by_geo = [] if source.channel_column else list((cells.filled > 0).T)
        stops = [
            media.span(filled)[1] for filled in (cells.has_figure, *by_geo) if _stops_early(media, filled)
        ]
        if late := [day for day in stops if day < last <= day + LATE]:
            where = "" if _stops_early(media, cells.has_figure) else " in some geos"
            advice = f"If its spend really ended then, set ended: [{channel}]"
            limits.append(Limit(min(late), f'"{channel}" in {name} stops on {min(late)}{where}. {advice}'))
    return limits


def _stops_early(media: LoadedSpend, filled: Mask) -> bool:
    return not filled[-1] and _always_on(media, filled)


def _always_on(media: LoadedSpend, filled: Mask) -> bool:
    """Whether there is a figure for nearly every period of the quarter before the last one."""
    if not filled.any():
        return False
    starts = media.rows.periods.starts
    last = starts[filled][-1]
    return bool(filled[(starts > last - 13 * WEEK) & (starts <= last) & ~media.closed].mean() >= 0.9)


def weekly_media(media: LoadedSpend, parts: WeekParts, excluded: Mask) -> Weekly:
    needed = (parts.share_within(~excluded) > 0) & ~media.closed
    _check_missing_rows(media, needed, parts.share_within(excluded) > 0)
    each(lambda key: _check_blanks(media, key, needed), media.cells)
    weekly = media.weekly_totals(parts)
    _note_zeros(media, parts)
    for (kind, name), values in weekly.items():
        if kind == "spend" and values.sum() < 0 and np.sum(values < 0) > 3:
            raise InputError(
                f'{media.rows.name}: the spend of "{name}" is negative overall, as a ledger writes costs. '
                "Write spend as positive figures, and only refunds as negative."
            )
        if kind == "spend" and (refunded := (values < 0).any(axis=1)).any():
            media.rows.notices.append(
                f'{media.rows.name}: "{name}" has negative spend in the week of '
                f"{listing(parts.weeks.starts[refunded])}. The model sees no exposure from it then, "
                "and ROAS counts the spend net of the refund."
            )
    return weekly


def _within_data(has_data: Mask) -> Mask:
    """Return, in each column, the periods from the first with data to the last."""
    return np.asarray(np.logical_or.accumulate(has_data) & np.logical_or.accumulate(has_data[::-1])[::-1])


def _gaps_mean_zero(gaps: Mask, inside: Mask, zeros: Mask) -> bool:
    """Return whether gaps stand for zero spend, as in a file that often has them and never writes a zero."""
    runs = np.count_nonzero(gaps[1:] & ~gaps[:-1])
    return bool(runs >= 3 and gaps.sum() >= 0.05 * inside.sum() and not (zeros & inside).any())


def _check_missing_rows(media: LoadedSpend, needed: Mask, excluded: Mask) -> None:
    rows, present = media.rows, _present(media)
    idle = present & ~np.any([cells.total for cells in _activity(media).values()], axis=0)
    if media.source.channel_column:  # Platforms leave out the geos where nothing ran.
        present, idle = present.max(axis=1, keepdims=True), np.zeros((len(present), 1), bool)
    inside = _within_data(present) & ~media.closed[:, None]
    gaps = inside & ~present
    refused = gaps & needed[:, None]
    if not refused.any() or media.source.missing == "zero":
        return
    counts = ~(gaps & excluded[:, None])  # A gap that is excluded says nothing of the file's habits.
    if _gaps_mean_zero(gaps & counts, inside & counts, idle):
        count = counted(refused.any(axis=1).sum(), rows.periods.unit)
        rows.notices.append(f"{rows.name}: spend counts as zero in {count} without rows.")
        return
    geos = [geo for geo, lacks in zip(rows.geo.names, refused.max(axis=0), strict=False) if lacks]
    where = f" in {quoted(geos)}" if present.shape[1] > 1 else ""
    raise InputError(
        f"{rows.name}: there is no spend row for the {rows.periods.unit} of "
        f"{listing(rows.periods.starts[refused.any(axis=1)])}{where}. Add the rows, set missing: "
        "zero on the source if nothing was spent, or list the weeks in exclude_weeks."
    )


def _check_blanks(media: LoadedSpend, key: Key, needed: Mask) -> None:
    rows, cells = media.rows, media.cells[key]
    blank = (cells.filled == 0) & (cells.blank > 0)
    if key in _activity(media):
        inside = _within_data(cells.filled > 0)
        blank &= inside
        is_zero = _gaps_mean_zero(blank, inside, (cells.filled > 0) & (cells.total == 0))
    else:
        blank &= media.cells["spend", key[1]].total > 0
        is_zero = False
    refused = blank & needed[:, None]
    if not refused.any():
        return
    if media.source.missing == "zero":
        return
    if is_zero:
        count = counted(refused.any(axis=1).sum(), rows.periods.unit)
        rows.notices.append(f'{rows.name}: blank {key[0]} of "{key[1]}" counts as zero in {count}.')
        return
    in_cells = rows.used & refused[rows.period, rows.geo.codes]
    measure = next(each for each in media.measures if each.kind == key[0] and key[1] in each.belongs_to.names)
    row = int(np.argmax(in_cells & (measure.belongs_to.codes == measure.belongs_to.names.index(key[1]))))
    raise InputError(
        f'{rows.table.place(row, measure.column)}: "{key[1]}" has no figure for the {rows.periods.unit} of '
        f"{listing(rows.periods.starts[refused.any(axis=1)])}, while it was running. Fill it in, or set "
        "missing: zero on the source if blank means zero."
    )


def _note_zeros(media: LoadedSpend, parts: WeekParts) -> None:
    weeks = parts.weeks.starts
    launched, stopped, dark = [], [], []
    within = parts.share_within(np.ones(len(weeks), bool)) > 0
    for (_, name), cells in _activity(media).items():
        partly = (cells.blank > 0) & (cells.filled > 0)
        if not media.source.channel_column:
            partly |= ~_within_data(cells.filled > 0) & cells.has_figure[:, None]
        if count := partly[within].any(axis=1).sum():
            dark.append(f'some rows of "{name}" in {counted(count, media.rows.periods.unit)}')
        known = parts.weeks_touching(cells.has_figure)
        if not known.any():
            dark.append(f'"{name}"')
            continue
        if not known[0]:
            launched.append(f'"{name}" before {weeks[known][0]}')
        if not known[-1]:
            stopped.append(f'"{name}" after the week of {weeks[known][-1]}')
        if (unknown := _within_data(known) & ~known).any() and media.source.channel_column:
            dark.append(f'"{name}" in {counted(unknown.sum(), "week")}')
    notices, file = media.rows.notices, media.rows.name
    if launched:
        notices.append(
            f"{file}: spend counts as zero before a launch, where it is blank or absent: "
            f"{listing(launched)}. If it ran earlier, add the data or set start in mmm.yaml."
        )
    if stopped or dark:
        notices.append(f"{file}: spend counts as zero where there are no figures: {listing(stopped + dark)}.")
