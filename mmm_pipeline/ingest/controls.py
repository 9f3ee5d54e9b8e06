"""Controls and population, from the sales file or from files of their own."""

import numpy as np
import pandas as pd

from ..config.sources import Control, ControlSource
from ..errors import InputError
from ..panel import Floats
from ..tables import MISSING, fold, looks_numeric
from ..tables.table import Mask
from . import rollup
from .measures import LoadedSource, Measure, Weekly
from .patterns import named_columns
from .periods import WeekParts
from .repeats import settle_repeats
from .rows import Labels, SourceRows
from .wording import each, listing, quoted

MAX_LEVELS = 60

FLAGS = dict.fromkeys(["true", "yes", "y", "on", "x"], 1.0) | dict.fromkeys(
    ["false", "no", "n", "off", ""], 0.0
)


def load_controls(key: str, rows: SourceRows, source: ControlSource) -> LoadedSource:
    if not source.controls and not source.population:
        raise InputError(
            f'mmm.yaml: the source "{source.origin}" under controls names no columns. Add controls: [...].'
        )
    measures = control_measures(rows, source)
    settle_repeats(rows, [measure.values for measure in measures])
    return LoadedSource(key, rows, measures)


def control_measures(rows: SourceRows, source: ControlSource) -> tuple[Measure, ...]:
    columns = []
    for name, control in source.controls.items():
        found = named_columns(rows.table, name, control.column)
        if len(set(found.values())) < len(found):
            raise InputError(
                f'{rows.name}: the control "{name}" matches {quoted(found)}. List it without a name.'
            )
        columns += [(column, own_name, control) for column, own_name in found.items()]
    measures = [
        measure for found in each(lambda column: _measures(rows, *column), columns) for measure in found
    ]
    if source.population:
        measures.append(
            Measure.named("population", source.population, rows.numbers(source.population), "population")
        )
    return tuple(
        {(measure.kind, measure.belongs_to.names, measure.column): measure for measure in measures}.values()
    )


def _measures(rows: SourceRows, column: str, name: str, control: Control) -> list[Measure]:
    cells = rows.table.column(column)
    filled = [text for text in cells.texts[:1000] if fold(text) not in MISSING]
    if not filled:
        raise InputError(
            f'{rows.name}, column "{column}": the control is blank in every row. Fill it in or remove it.'
        )
    # Zeros may stand for "no event" among names, but any other number makes the names typos.
    named = [text for text in filled if text != "0"]
    if not control.categorical and (not named or any(looks_numeric([text]) for text in named)):
        values = rows.numbers(column)
        if (values[~np.isnan(values)] == 1).all():  # A flag that is left blank when it is off.
            values = np.nan_to_num(values)
        return [Measure.named("control", column, values, name)]
    if not control.categorical and all(fold(text) in FLAGS for text in cells.texts):
        flags = np.array([FLAGS[fold(text)] for text in cells.texts])
        return [Measure.named("control", column, flags[cells.codes], name)]
    levels = Labels.of(cells, rows.used, dict.fromkeys([*MISSING, "0"], ""))
    if len(levels.names) > MAX_LEVELS:
        raise InputError(
            f'{rows.name}, column "{column}": a text control may have {MAX_LEVELS} values, and this has '
            f"{len(levels.names):,}, such as {quoted(levels.names, 2)}. Group them, or correct the numbers."
        )
    # The baseline stands for blank cells or, if there are none, for the commonest value.
    counts = np.bincount(levels.codes[rows.used] + 1, minlength=1)
    usual = -1 if counts[0] else int(counts.argmax()) - 1
    measures = [
        Measure.named("control", column, (levels.codes == code).astype(float), f"{name}_{level}")
        for code, level in enumerate(levels.names)
        if code != usual
    ]
    made = listing(measure.belongs_to.names[0] for measure in measures) or "none, as it never changes"
    rows.notices.append(f'{rows.name}: the text column "{column}" becomes indicators: {made}.')
    return measures


def controls_span(loaded: LoadedSource) -> tuple[np.datetime64, np.datetime64]:
    return loaded.span(np.any([cells.has_figure for cells in loaded.cells.values()], axis=0))


def weekly_controls(loaded: LoadedSource, source: ControlSource, parts: WeekParts, excluded: Mask) -> Weekly:
    summed = {
        own_name
        for name, control in source.controls.items()
        for own_name in named_columns(loaded.rows.table, name, control.column).values()
        if control.rollup == "sum"
    }

    cells = loaded.of_kind("control")
    names, missing = list(cells), source.missing_controls
    sums = {name: own.known for name, own in cells.items() if name in summed}
    means = {name: own.known / own.filled for name, own in cells.items() if name not in summed}
    rolled_up = _roll_up(sums, parts, missing, as_mean=False) | _roll_up(means, parts, missing, as_mean=True)

    def weekly(name: str) -> Floats:
        values = rolled_up[name]
        gaps = np.isnan(values).any(axis=1)
        if (gaps & ~excluded).any() or gaps.all():
            raise InputError(
                f'{loaded.rows.name}: the control "{name}" has no value in the week of '
                f"{listing(parts.weeks.starts[gaps & ~excluded])}. Fill it in, set missing_controls: "
                "zero or previous, or list the weeks in exclude_weeks."
            )
        return np.where(np.isnan(values), np.nanmean(values, axis=0), values) if gaps.any() else values

    return {("control", name): values for name, values in zip(names, each(weekly, names), strict=True)}


def _roll_up(figures: dict[str, Floats], parts: WeekParts, missing: str, as_mean: bool) -> dict[str, Floats]:
    """Turn controls by (period, geo) into sums or means by (week, geo). `missing` is `missing_controls`."""
    if not (series := list(figures.values())):
        return {}
    if missing == "previous":
        series, parts = [pd.DataFrame(values).ffill().to_numpy() for values in series], parts.carried_on()
    weights = parts.days / 7 if as_mean else parts.of_period
    weekly = rollup.sum_by_week(series, parts, weights)
    if missing == "zero":
        weekly = [np.nan_to_num(values) for values in weekly]
    elif as_mean:
        known = rollup.sum_by_week([values * 0 + 1 for values in series], parts, weights)
        weekly = [values / share for values, share in zip(weekly, known, strict=True)]
    return dict(zip(figures, weekly, strict=True))


def population(loaded: LoadedSource) -> Floats:
    """Return each geo's population, as the mean over the source's rows."""
    cells, rows = loaded.cells["population", "population"], loaded.rows
    people = cells.total.sum(axis=0) / np.maximum(cells.filled.sum(axis=0), 1)
    if (people <= 0).any():
        geos = [geo for geo, count in zip(rows.geo.names, people, strict=True) if count <= 0]
        raise InputError(
            f"{rows.name}: the population of {quoted(geos)} is blank or not above zero. Fill it in."
        )
    return np.asarray(people)
