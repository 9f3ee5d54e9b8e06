"""Reads what the user knows of the coming weeks: promotions, prices, events and any other control."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from ...config import Settings
from ...config.plan import MAX_WEEKS, KnownValue
from ...config.sources import Control, ControlSource
from ...errors import InputError, suggest
from ...ingest.controls import FLAGS
from ...ingest.headers import Meaning, meaning
from ...ingest.non_data import date_problems
from ...panel import Floats, Panel
from ...tables import MISSING, Table, fold, looks_numeric, parse_dates, parse_numbers, read_table
from ...tables.names import closest_spellings
from ...tables.vocabulary import DATE, GEO, first_named
from .baseline_file import read_names

_FEWEST_DAYS = 4  # of a week, for a weekly or monthly row to give its value


def read_future(path: Path, name: str, panel: Panel, settings: Settings) -> tuple[KnownValue, ...]:
    """The file has a date, perhaps a geo, and a column for each control that is known. A blank is not known."""
    declared = {
        own: control
        for source in settings.sources.values()
        if isinstance(source, ControlSource)
        for own, control in source.controls.items()
    }
    table = read_table(path, ["week", "date", settings.sales.date, *panel.controls, *declared], name=name)
    date = table.find(settings.sales.date) or first_named(DATE, table.columns)
    if date is None or not len(table):
        raise InputError(
            f'{name}: give it a column "week" with dates, and one for each control that you know.'
        )
    geo = (
        None
        if panel.is_national
        else table.find(settings.sales.geo or "geo") or first_named(GEO, table.columns)
    )
    (days,) = parse_dates(table, date)
    problems = date_problems(days, np.isnat(days.values))
    geos = (
        read_names(table, geo, (*panel.geos, ""), "a geo of the data", problems) if geo else [""] * len(table)
    )
    found: dict[str, Floats] = {}
    for column in (each for each in table.columns if each not in (date, geo)):
        if not (own := dict(_controls_in(table, column, panel, declared, problems))) and _is_stray(
            table, column, panel, settings
        ):
            problems.append(
                f'{table.name}, column "{column}": this is not a control. {suggest(column, panel.controls)}'
            )
        found |= own
    if not found and not problems:
        problems.append(f"{table.name}: none of its columns is a control. {suggest('', panel.controls)}")
    if problems:
        raise InputError(*problems)
    rows = pd.DataFrame(found, pd.MultiIndex.from_arrays([days.values, geos], names=["day", "geo"]))
    summed = [own for own in found if own in declared and declared[own].rollup == "sum"]
    weekly = _by_week(table, _without_repeats(table, rows), panel, summed).stack().dropna()
    return tuple(
        KnownValue(control=control, week=week.date(), geo=place or None, value=value)
        for (week, place, control), value in weekly.items()
    )


def _controls_in(
    table: Table, column: str, panel: Panel, declared: dict[str, Control], problems: list[str]
) -> Iterator[tuple[str, Floats]]:
    """A column is one control, or a text that stands for several indicators, as in the data."""
    own = next((name for name, each in declared.items() if closest_spellings(column, [each.column])), column)
    texts = [fold(text) for text in table.text(column)]
    if names := closest_spellings(own, panel.controls):
        if _is_switch(panel, names[0]) and set(texts) <= {*FLAGS, "1"}:
            yield names[0], np.array([FLAGS.get(text, 1.0) for text in texts])
        else:
            parsed = parse_numbers(table, column)
            problems += parsed.problems()
            yield names[0], parsed.values
    elif stems := closest_spellings(own, declared):
        levels = {
            fold(name[len(stems[0]) + 1 :]): name
            for name in panel.controls
            if name.startswith(f"{stems[0]}_")
        }
        problems += _unknown_levels(table, column, texts, levels) if levels else []
        yield from ((name, 1.0 * (np.array(texts) == level)) for level, name in levels.items())


def _unknown_levels(table: Table, column: str, texts: list[str], levels: Collection[str]) -> Iterator[str]:
    """The usual value has no indicator. As in the data, it is a blank, or else the commonest other text."""
    blanks = {*MISSING, "0", ""}
    unknown = [text for text in dict.fromkeys(texts) if text not in levels and text not in blanks]
    usual = None if blanks & set(texts) else max(unknown, key=texts.count, default=None)
    for text in unknown:
        if text != usual or get_close_matches(text, levels, cutoff=0.8):
            yield (
                f'{table.place(texts.index(text), column)}: the data have no event "{text}", so its effect is not '
                f"known. Leave an ordinary week blank. {suggest(text, levels)}"
            )


def _is_switch(panel: Panel, control: str) -> bool:
    assert panel.control_values is not None
    values = panel.control_values[..., panel.controls.index(control)]
    return bool(np.allclose(7 * values, np.round(7 * values)) and values.min() >= 0 and values.max() <= 1)


def _is_stray(table: Table, column: str, panel: Panel, settings: Settings) -> bool:
    """Whether the column holds figures that may be a misspelt control. Notes, spend and sales are passed over."""
    if (
        closest_spellings(column, [*panel.channels, settings.sales.outcome])
        or meaning(column) is Meaning.COUNTER
    ):
        return False
    filled = [text for text in table.text(column) if text]
    return bool(filled) and (
        looks_numeric(filled) or bool(get_close_matches(column, panel.controls, cutoff=0.8))
    )


def _without_repeats(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    groups = rows.groupby(level=["day", "geo"])
    if (clashes := (groups.transform("nunique") > 1).stack()).any():
        day, _, control = clashes.idxmax()
        raise InputError(f'{table.name}: "{control}" has two different values for {day.date()}. Keep one.')
    return groups.first()


def _by_week(table: Table, rows: pd.DataFrame, panel: Panel, summed: list[str]) -> pd.DataFrame:
    """Each row is spread over its days, and the days are averaged over the data's weeks."""
    starts, origin = (
        pd.DatetimeIndex(rows.index.get_level_values("day")),
        panel.weeks[-1] + pd.Timedelta(weeks=1),
    )
    lengths = _days_of_rows(table, starts, panel)
    rows[summed] = rows[summed].mul(7 / lengths, axis=0)
    within = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    days = rows.iloc[np.repeat(np.arange(len(rows)), lengths)].reset_index("day", drop=True)
    week = (np.repeat((starts - origin).days, lengths) + within) // 7
    groups = days.groupby([origin + pd.to_timedelta(7 * week, "D"), "geo"])
    weekly = groups.mean().where(groups.count() >= (1 if lengths.max() == 1 else _FEWEST_DAYS))
    if lengths.max() == 1:
        # A list of days with a promotion leaves out the days without one.
        switches = [name for name in rows if _is_switch(panel, name)]
        weekly[switches] = groups.sum(min_count=1)[switches] / 7
    ahead = (weekly.index.get_level_values(0) - origin).days // 7
    return weekly[(ahead >= 0) & (ahead < 2 * MAX_WEEKS)]


def _days_of_rows(table: Table, starts: pd.DatetimeIndex, panel: Panel) -> np.ndarray:
    weekdays, own = set(starts.day_name()), panel.weeks[0].day_name()
    if weekdays == {own}:
        return np.full(len(starts), 7)
    if (starts.day == 1).all():
        return starts.days_in_month.to_numpy()
    if len(weekdays) == 1:
        raise InputError(
            f"{table.name}: its weeks start on {weekdays.pop()}, and the data's on {own}. Date each week by its {own}."
        )
    return np.ones(len(starts), int)
