"""The panel, from each source's weekly figures."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ..config.sources import ControlSource
from ..errors import InputError, suggest
from ..panel import NATIONAL, Floats, Panel
from ..tables import fold
from .channels import MAX_CHANNELS, LoadedSpend
from .controls import population
from .measures import Key, Kind, LoadedSource, Weekly
from .periods import Periods, WeekParts
from .sums import find_sums
from .wording import each, quoted

MAX_GEOS = 1_000
MAX_CONTROLS = 500

_RESERVED = ("week", "geo", "outcome")


def assemble(weeks: Periods, earlier: Periods, weekly: Mapping[LoadedSource, Weekly]) -> Panel:
    """Return the panel. The first source is the sales, whose geos are the panel's."""
    sales = next(iter(weekly))
    geos, outcome = sales.rows.geo.names, weekly[sales]["outcome", "outcome"]
    _check_count(len(geos), MAX_GEOS, "geos", "Merge them with geo_names")
    people = _population(sales, weekly)
    size = people if people is not None else np.abs(np.nanmean(outcome, axis=0)) + np.finfo(float).tiny
    media = [loaded for loaded in weekly if isinstance(loaded, LoadedSpend)]
    each(lambda loaded: _refuse_sums(loaded, weekly[loaded]), media)
    shares = each(lambda loaded: _shares(loaded, sales, size / size.sum(), people is not None), media)
    summed, channels = _add_media(
        {loaded: (weekly[loaded], share) for loaded, share in zip(media, shares, strict=True)}
    )
    controls = _controls(sales, weekly)
    _check_names(channels, list(controls), summed, people is not None)

    def stack(values: Iterable[Floats]) -> Floats:
        return np.stack(list(values), axis=-1)

    zero, unknown = np.zeros(outcome.shape), np.full(outcome.shape, np.nan)
    spend = {name: summed.get(("spend", name), zero) for name in channels}
    delivered = {name: values for (kind, name), values in summed.items() if kind in ("exposure", "reach")}
    frequency = {
        name: values / np.where(delivered[name] > 0, delivered[name], np.inf)
        for (kind, name), values in summed.items()
        if kind == "contacts"
    }
    return Panel(
        weeks=pd.DatetimeIndex(weeks.starts.astype("datetime64[ns]")),
        geos=geos,
        channels=tuple(channels),
        outcome=outcome,
        spend=stack(spend.values()),
        controls=tuple(controls),
        control_values=stack(controls.values()) if controls else None,
        organic=tuple(name for name in channels if ("spend", name) not in summed),
        exposure=stack((spend | delivered).values()) if delivered else None,
        frequency=stack(frequency.get(name, unknown) for name in channels) if frequency else None,
        population=people,
        earlier_exposure=_earlier_exposure(earlier, dict(zip(media, shares, strict=True)), channels),
    )


def _earlier_exposure(
    weeks: Periods, shares: Mapping[LoadedSpend, Floats], channels: Sequence[str]
) -> Floats | None:
    """Return (week, geo, channel) for the weeks before the panel. A gap in them is not refused, and counts as zero."""
    if not len(weeks):
        return None
    exposure: dict[str, Floats] = {}
    for media, share in shares.items():
        weekly = media.weekly_totals(WeekParts.between(media.rows.periods, weeks))
        for name in dict.fromkeys(name for _, name in weekly):
            kinds: tuple[Kind, ...] = ("reach", "exposure", "spend")
            values = next(weekly[kind, name] for kind in kinds if (kind, name) in weekly)
            exposure[fold(name)] = exposure.get(fold(name), 0) + values @ share
    return np.stack([exposure[fold(name)] for name in channels], axis=-1)


def _check_count(count: int, limit: int, noun: str, advice: str) -> None:
    if count > limit:
        raise InputError(f"The data has {count:,} {noun}, past the limit of {limit:,}. {advice}.")


def _refuse_sums(media: LoadedSpend, weekly: Weekly) -> None:
    if media.source.total_rows == "keep":
        return
    spend = {name: values.sum(axis=1) for (kind, name), values in weekly.items() if kind == "spend"}
    remedy = "Leave it out with where_not" if media.source.channel_column else "Take it out of channels"
    if sums := find_sums(spend):
        raise InputError(
            *(
                f'{media.rows.name}: the channel "{name}" is the sum of {quoted(parts)} in every week, so '
                f"their spend would count twice. {remedy} in mmm.yaml, or set total_rows: keep on the "
                "source if it is spend of its own."
                for name, parts in sums.items()
            )
        )


def _population(sales: LoadedSource, sources: Iterable[LoadedSource]) -> Floats | None:
    found = [loaded for loaded in sources if loaded.of_kind("population")]
    if len(found) > 1:
        raise InputError("mmm.yaml: population is set on more than one source. Keep one.")
    if not found:
        return None
    if not sales.rows.source.geo or not found[0].rows.source.geo:
        raise InputError("mmm.yaml: population needs geo, on its own source and under sales.")
    return population(found[0])[_positions(found[0], sales)]


def _positions(loaded: LoadedSource, sales: LoadedSource) -> list[int]:
    """Return where each of the panel's geos is among the source's own."""
    own = {fold(name): position for position, name in enumerate(loaded.rows.geo.names)}
    if lacking := [name for name in sales.rows.geo.names if fold(name) not in own]:
        raise InputError(
            f"{loaded.rows.name}: there are no rows for the geo {quoted(lacking)} of {sales.rows.name}. "
            "Add them, or match the spellings with geo_names."
        )
    return [own[fold(name)] for name in sales.rows.geo.names]


def _shares(media: LoadedSpend, sales: LoadedSource, size: Floats, by_population: bool) -> Floats:
    """Return the share of each of the source's geos that goes to each of the panel's. National ones go by size."""
    rows, geos = media.rows, sales.rows.geo.names
    if not sales.rows.source.geo:
        return np.ones((len(rows.geo.names), 1))
    if not rows.source.geo and not media.source.national and len(geos) > 1:
        raise InputError(
            f"mmm.yaml: sales are by geo, but the spend source {rows.name} names no geo column. "
            "Set geo on it, or national: true to share its spend among the geos."
        )
    known = {NATIONAL: size} | dict(zip(map(fold, geos), np.eye(len(geos)), strict=True))
    if unknown := [name for name in rows.geo.names if fold(name) not in known]:
        raise InputError(
            f"{rows.name}: the geo {quoted(unknown)} is not in {sales.rows.name}. "
            f"{suggest(unknown[0], geos)} "
            f'Rename it with geo_names: {{"{unknown[0]}": NAME}}, '
            "where the name national shares it among all geos, "
            "or leave it out with where_not."
        )
    shares = np.array([known[fold(name)] for name in rows.geo.names])
    if (np.count_nonzero(shares, axis=1) > 1).any():
        basis = "population" if by_population else "their mean outcome"
        rows.notices.append(f"{rows.name}: national figures are shared among the geos by {basis}.")
    if absent := [name for name, share in zip(geos, shares.sum(axis=0), strict=True) if not share]:
        rows.notices.append(
            f"{rows.name}: there are no rows for {quoted(absent)}, where its spend counts as zero."
        )
    return shares


def _add_media(sources: Mapping[LoadedSpend, tuple[Weekly, Floats]]) -> tuple[Weekly, list[str]]:
    """Sums each channel over the sources that have it, under the first spelling met."""
    spelling: dict[str, str] = {}
    parts: dict[Key, list[tuple[LoadedSpend, Floats]]] = {}
    kinds: dict[str, tuple[LoadedSpend, set[Kind]]] = {}
    for media, (weekly, shares) in sources.items():
        for (kind, own), values in weekly.items():
            name = spelling.setdefault(fold(own), own)
            parts.setdefault((kind, name), []).append((media, values @ shares))
            measured = {other for other, channel in weekly if channel == own}
            first, expected = kinds.setdefault(name, (media, measured))
            if measured != expected:
                raise InputError(
                    f'"{name}" has {", ".join(sorted(expected))} in {first.rows.name}, but '
                    f"{', '.join(sorted(measured))} in {media.rows.name}. Measure it alike in both, "
                    "or rename one."
                )
    _check_count(len(spelling), MAX_CHANNELS, "channels", "Group them under channels")
    for (kind, name), found in parts.items():
        if kind == "spend":
            _check_overlap(name, found)
    summed = {key: np.sum([values for _, values in found], axis=0) for key, found in parts.items()}
    return summed, [spelling[key] for key in sorted(spelling)]


def _check_overlap(name: str, parts: Sequence[tuple[LoadedSpend, Floats]]) -> None:
    for index, (media, values) in enumerate(parts):
        for earlier, others in parts[:index]:
            both = (values != 0) & (others != 0)
            if not both.any():
                continue
            files = f"{earlier.rows.name} and {media.rows.name}"
            if np.isclose(values[both], others[both], rtol=1e-3).mean() > 0.5:
                raise InputError(
                    f'{files} give the same spend for "{name}" in the same weeks, which would count twice. '
                    "Keep one, or part them with start and end."
                )
            media.rows.notices.append(
                f'{files} both have spend for "{name}" in the same weeks, and it is summed.'
            )


def _controls(sales: LoadedSource, weekly: Mapping[LoadedSource, Weekly]) -> dict[str, Floats]:
    shape = weekly[sales]["outcome", "outcome"].shape
    controls: dict[str, Floats] = {}
    for loaded, figures in weekly.items():
        source = loaded.rows.source
        if not isinstance(source, ControlSource) or not source.controls:
            continue
        if source.geo and not sales.rows.source.geo:
            raise InputError(
                f"mmm.yaml: {loaded.rows.name} has a geo, but sales have none. Remove geo from it."
            )
        positions = _positions(loaded, sales) if source.geo else [0] * shape[1]
        for (kind, name), values in figures.items():
            if kind == "control" and name in controls:
                raise InputError(
                    f'mmm.yaml: two controls are called "{name}". Rename one, as in {{new: column}}.'
                )
            if kind == "control":
                controls[name] = values[:, positions]
    _check_count(len(controls), MAX_CONTROLS, "controls", "Keep those that matter")
    return {name: controls[name] for name in sorted(controls, key=fold)}


def _check_names(channels: list[str], controls: list[str], summed: Weekly, has_population: bool) -> None:
    """Refuse a channel or a control whose name another column of the weekly table has."""
    if not any(kind == "spend" for kind, _ in summed):
        raise InputError("mmm.yaml: there is no paid channel. Name one under channels in a spend source.")
    taken = dict.fromkeys(
        [*_RESERVED, *(["population"] if has_population else [])], "a column of the weekly table"
    )
    for kind, name in summed:
        if kind != "spend":
            taken[fold(f"{name}_{'frequency' if kind == 'contacts' else 'exposure'}")] = (
                f'a measure of "{name}"'
            )
    problems = []
    for role, names in (("channel", channels), ("control", controls)):
        for name in names:
            if fold(name) in taken:
                problems.append(
                    f'The {role} "{name}" has the name of {taken[fold(name)]}. Give it another in mmm.yaml, '
                    f'as in {role}s: {{{name}_{role}: "{name}"}}.'
                )
            taken[fold(name)] = f"a {role}"
    if problems:
        raise InputError(*problems)
