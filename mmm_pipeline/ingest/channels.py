"""Which channel each column or campaign belongs to."""

from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from ..config.sources import SpendSource
from ..errors import InputError, suggest
from ..panel import Floats
from ..tables import fold
from ..tables.names import closest_spellings
from .measures import Kind, LoadedSource, Measure
from .patterns import is_pattern, matching, named_columns
from .repeats import is_copied, settle_repeats
from .rows import Fate, Labels, SourceRows, between
from .wording import amount, each, listing, quoted

MAX_CHANNELS = 200
_NO_ROWS = pd.DataFrame({"day": np.array([], "M8[s]"), "label": [], "spend": []})


@dataclass(frozen=True, eq=False)
class LoadedSpend(LoadedSource):
    """A spend source that has been read. `unmapped` has the `day`, `label` and `spend` of rows in no channel."""

    source: SpendSource
    unmapped: pd.DataFrame


def load_media(key: str, rows: SourceRows, source: SpendSource) -> LoadedSpend:
    labels = _channel_of_rows(rows, source) if source.channel_column else None
    measures = _long_measures(rows, source, labels) if labels else _wide_measures(rows, source)
    settle_repeats(rows, [measure.values for measure in measures], labels)
    unmapped = _set_aside_unmapped(rows, source, labels, measures[0].values) if labels else _NO_ROWS
    return LoadedSpend(key, rows, (*measures, *_delivery(rows, source, measures, labels)), source, unmapped)


def refuse_copied_spend(media: LoadedSpend, sales: LoadedSource) -> None:
    """Refuse a date's whole spend that was joined onto every row of a sales file by product or region."""
    source = media.source
    if (
        not source.shares_rows_with(sales.rows.source)
        or source.channel_column
        or source.geo
        or source.repeats != "refuse"
    ):
        return
    copied = [each.column for each in media.measures if is_copied(media.rows, each.values)]
    if copied and not is_copied(sales.rows, sales.measures[0].values):
        raise InputError(
            f"{media.rows.name}: {quoted(copied)} is the same on every row of a date. On the spend source, "
            "set repeats: once if that is the date's whole spend, or repeats: "
            "sum if each row has its own part."
        )


def _wide_measures(rows: SourceRows, source: SpendSource) -> list[Measure]:
    owners: dict[str, tuple[Kind, str]] = {}
    rules = [(name, rule.match) for name, own in (source.channels | source.organic).items() for rule in own]
    for name, pattern in sorted(rules, key=lambda rule: is_pattern(rule[1])):
        for column, channel in named_columns(rows.table, name, pattern).items():
            if column in owners and not is_pattern(pattern):
                raise InputError(
                    f'mmm.yaml: column "{column}" of {rows.name} is given to both "{owners[column][1]}" and '
                    f'"{channel}", and would count twice. Keep one.'
                )
            owners.setdefault(column, ("exposure" if name in source.organic else "spend", channel))
    columns = sorted(owners, key=fold)
    return [
        Measure.named(kind, column, values * source.scale if kind == "spend" else values, channel)
        for column, values in zip(columns, each(rows.numbers, columns), strict=True)
        for kind, channel in [owners[column]]
    ]


def _long_measures(rows: SourceRows, source: SpendSource, labels: Labels) -> list[Measure]:
    column = source.amount or ""
    values = rows.numbers(column)
    values *= source.scale
    organic = [code for code, name in enumerate(labels.names) if name in source.organic]
    if organic and (paid := rows.used & np.isin(labels.codes, organic) & (np.nan_to_num(values) != 0)).any():
        raise InputError(
            f"{rows.table.place(int(paid.argmax()), column)}: an organic channel has spend. List it under "
            "channels instead."
        )
    return [Measure("spend", column, values, _only(labels, set(labels.names) - set(source.organic)))]


def _only(labels: Labels, names: set[str]) -> Labels:
    kept = tuple(name for name in labels.names if name in names)
    if kept == labels.names:
        return labels
    position = [kept.index(name) if name in kept else -1 for name in labels.names]
    return Labels(kept, np.array([*position, -1], np.int32)[labels.codes])


def _channel_of_rows(rows: SourceRows, source: SpendSource) -> Labels:
    """Return each row's channel. An exact name beats a pattern, and an earlier pattern beats a later one."""
    # A label that appears only after `as_of` is still a channel, so that the settings may name it.
    own = Labels.of(rows.table.column(source.channel_column or ""), rows.used | rows.not_yet, {})
    if not source.channels:
        if len(own.names) > MAX_CHANNELS:
            raise InputError(
                f'{rows.name}, column "{source.channel_column}": '
                f"{len(own.names):,} channels are past the limit of {MAX_CHANNELS}. Group them, "
                f'as in channels: {{search: "Search*"}}.'
            )
        if not source.organic:
            return own
    folded = [*map(fold, own.names), ""]
    rules = [(name, rule) for name, listed in (source.channels | source.organic).items() for rule in listed]
    names: dict[str, int] = {}
    codes = np.full(len(own.codes), -1, np.int32)
    # A label takes the first undated rule that fits, for all its rows at once. Dated rules go row by row.
    by_label = np.full(len(folded), -1, np.int32)
    for name, rule in sorted(rules, key=lambda named: is_pattern(named[1].match)):
        found = matching(rule.match, folded)
        if not found.any():
            _report_idle_rule(rows, rule.match, own)
        found &= by_label < 0
        if name == rule.match and is_pattern(name):
            for label in np.flatnonzero(found[:-1]):
                by_label[label] = names.setdefault(own.names[label], len(names))
        elif rule.start or rule.end:
            dated = found[own.codes] & between(rows.day, rule.start, rule.end) & (codes < 0)
            codes[dated] = names.setdefault(name, len(names))
        elif found.any():
            by_label[found] = names.setdefault(name, len(names))
    for label in np.flatnonzero(by_label[:-1] < 0) if not source.channels else ():
        by_label[label] = names.setdefault(own.names[label], len(names))
    if not names:
        raise InputError(
            f"{rows.name}: no rule under channels matches a row. The labels are {quoted(own.names)}."
        )
    _refuse_misspelt_channels(rows, source, own, [name for name in source.channels if name not in names])
    return Labels(tuple(names), np.where(codes < 0, by_label[own.codes], codes))


def _refuse_misspelt_channels(rows: SourceRows, source: SpendSource, own: Labels, empty: list[str]) -> None:
    """Refuse a channel without rows if a label that no rule names nearly fits it, and would lose its spend."""
    named = {fold(rule.match) for rules in (source.channels | source.organic).values() for rule in rules}
    free = {fold(label): label for label in own.names[:1000] if fold(label) not in named}
    for name, rule in [(channel, rule) for channel in empty for rule in source.channels[channel]]:
        near = get_close_matches(fold(rule.match), free, n=1, cutoff=0.8)
        if near and not is_pattern(rule.match) and fold(rule.match) not in map(fold, own.names):
            raise InputError(
                f'mmm.yaml: no row of {rows.name} is labelled "{rule.match}", so the channel "{name}" has no '
                f'spend. Did you mean "{free[near[0]]}"? Correct the name, or remove the channel.'
            )


def _report_idle_rule(rows: SourceRows, pattern: str, own: Labels) -> None:
    rows.notices.append(f'{rows.name}: nothing matches "{pattern}". {suggest(pattern, own.names[:1000])}')


def spend_by_label(unmapped: pd.DataFrame) -> dict[str, float]:
    """Return the labels that have spend, the largest first."""
    totals = unmapped.groupby("label")["spend"].sum().sort_values(ascending=False, kind="stable")
    return dict(totals[totals != 0])


def _set_aside_unmapped(rows: SourceRows, source: SpendSource, labels: Labels, spend: Floats) -> pd.DataFrame:
    stray = rows.used & (labels.codes < 0)
    if not stray.any():
        return _NO_ROWS
    rows.set_aside(stray, Fate.UNMAPPED)
    column = rows.table.column(source.channel_column or "").take(stray)
    label = pd.Categorical(column.texts).take(column.codes)
    unmapped = pd.DataFrame({"day": rows.day[stray], "label": label, "spend": np.nan_to_num(spend[stray])})
    totals = spend_by_label(unmapped)
    if "" in totals and not source.channels:
        row = int(np.argmax(stray & (np.nan_to_num(spend) != 0)))
        raise InputError(
            f"{rows.table.place(row, source.channel_column)}: spend without a channel. Fill it in."
        )
    if totals:
        largest = listing(f'"{text}" ({amount(total)})' for text, total in totals.items())
        rows.notices.append(
            f"{rows.name}: spend of {amount(sum(totals.values()))} maps to no channel and is left out: "
            f"{largest}. "
            'Map it under channels, where other: "*" takes the rest.'
        )
    return unmapped


def _delivery(
    rows: SourceRows, source: SpendSource, measures: list[Measure], labels: Labels | None
) -> list[Measure]:
    """Return exposure, or reach and contacts. Contacts are reach times frequency, and unlike frequency add up."""
    channels = list(labels.names if labels else dict.fromkeys(each.belongs_to.names[0] for each in measures))
    exposure, reach, frequency = (
        _column_per_channel(rows, setting, getattr(source, setting), channels, bool(labels))
        for setting in ("exposure", "reach", "frequency")
    )
    if reach.keys() != frequency.keys():
        raise InputError(
            f"mmm.yaml: {quoted(sorted(reach.keys() ^ frequency.keys()))} needs both reach and frequency."
        )
    if reach and rows.periods.unit != "week":
        raise InputError(
            f"{rows.name}: reach by {rows.periods.unit} cannot be turned into reach by week, "
            "since the same people are reached again. Export it by week, or use impressions as exposure."
        )

    def measure(kind: Kind, column: str, columns: dict[str, str]) -> list[Measure]:
        names = {name for name, own in columns.items() if own == column}
        values = rows.numbers(column)
        if (negative := rows.used & (values < 0)).any():
            raise InputError(
                f"{rows.table.place(int(negative.argmax()), column)}: {kind} cannot be negative."
            )
        if labels:
            return [Measure(kind, column, values, _only(labels, names))]
        return [Measure.named(kind, column, values, name) for name in sorted(names)]

    exposure = {name: column for name, column in exposure.items() if name not in reach}
    found = [
        each for column in sorted(set(exposure.values())) for each in measure("exposure", column, exposure)
    ]
    for name, column in reach.items():
        [people] = measure("reach", column, {name: column})
        [often] = measure("contacts", frequency[name], {name: frequency[name]})
        found += [
            people,
            replace(often, values=np.where(people.values == 0, 0, people.values * often.values)),
        ]
    return found


def _column_per_channel(
    rows: SourceRows, setting: str, columns: str | dict[str, str] | None, channels: list[str], is_long: bool
) -> dict[str, str]:
    if isinstance(columns, str):
        if not is_long and len(channels) > 1:
            raise InputError(
                f"mmm.yaml: {setting} of {rows.name} needs a column per channel, as in {{tv: {columns}}}."
            )
        return dict.fromkeys(channels, columns)
    return {known_channel(rows, setting, name, channels): column for name, column in (columns or {}).items()}


def known_channel(rows: SourceRows, setting: str, name: str, channels: list[str]) -> str:
    if not (found := closest_spellings(name, channels)):
        raise InputError(
            f'mmm.yaml: "{name}" under {setting} is not a channel of {rows.name}. {suggest(name, channels)}'
        )
    return found[0]
