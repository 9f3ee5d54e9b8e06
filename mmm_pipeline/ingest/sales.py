"""The outcome."""

from collections.abc import Collection

import numpy as np

from ..config.sources import SalesSource
from ..errors import InputError
from ..panel import Floats
from ..tables.table import Mask
from . import rollup
from .controls import control_measures
from .measures import LoadedSource, Measure
from .periods import WEEK, WeekParts
from .repeats import cell_keys, count_once, settle_repeats
from .rows import SourceRows
from .wording import counted, each, listing, quoted, week_ranges

LATE = 4 * WEEK
"""A geo or a channel that stops this shortly before the rest of its file is late, not over."""


def load_sales(rows: SourceRows, source: SalesSource, channel_columns: Collection[str]) -> LoadedSource:
    """Read the outcome and its controls. Spend sources split the same file by `channel_columns`."""
    factors = each(rows.numbers, filter(None, (source.outcome, source.outcome_times)))
    if len(factors) == 2 and np.array_equal(factors[0], factors[1], equal_nan=True):
        raise InputError(
            f'{rows.name}: outcome ("{source.outcome}") and outcome_times ("{source.outcome_times}") are the '
            "same figures, so the outcome would be squared. Remove outcome_times, or name the value of one unit."
        )
    # No conversions have no value per conversion.
    outcome = np.where(factors[0] == 0, 0, np.prod(factors, axis=0)) * source.scale
    settle_repeats(rows, [outcome])
    if channel_columns and source.repeats == "refuse":
        _count_once_if_copied(rows, outcome)
    measure = Measure.named("outcome", source.outcome, outcome, "outcome")
    return LoadedSource("sales", rows, (measure, *control_measures(rows, source)))


def _count_once_if_copied(rows: SourceRows, outcome: Floats) -> None:
    before = rows.used.sum()
    try:
        count_once(rows, cell_keys(rows), [outcome])
    except InputError:
        return  # The figures differ by channel, so they are parts of a whole.
    if rows.used.sum() < before:
        rows.notices.append(
            f"{rows.name}: each date's outcome is the same on every channel's row, and counts once."
        )


def sales_span(sales: LoadedSource) -> tuple[np.datetime64, np.datetime64]:
    cells = sales.cells["outcome", "outcome"]
    first, last = sales.span(cells.has_figure)
    if (in_every_geo := cells.filled.min(axis=1) > 0).any():
        _, last_of_all = sales.span(in_every_geo)
        return first, last_of_all if last - last_of_all <= LATE else last
    return first, last


def weekly_outcome(sales: LoadedSource, source: SalesSource, parts: WeekParts, excluded: Mask) -> Floats:
    """Return the outcome by week and geo, with NaN in excluded weeks. A gap in any other week is refused."""
    cells, rows = sales.cells["outcome", "outcome"], sales.rows
    gaps = ((cells.filled == 0) & ~sales.closed[:, None]) | (cells.blank > 0)
    if (parts.weeks_touching(gaps.any(axis=1)) & ~excluded).any() and source.missing == "refuse":
        raise InputError(*_gap_problems(sales, parts, gaps & (parts.share_within(~excluded) > 0)[:, None]))
    if sales.closed.any():
        rows.notices.append(f"{rows.name}: some days of the week never have sales, and count as closed.")
    [totals] = rollup.sum_by_week([cells.total], parts, parts.of_period)
    outcome = np.where(excluded[:, None], np.nan, totals)
    if (negative := (outcome < 0).any(axis=1)).any():
        rows.notices.append(
            f"{rows.name}: sales are negative in the week of {listing(parts.weeks.starts[negative])}, "
            "and are used as they are."
        )
    return outcome


def _gap_problems(sales: LoadedSource, parts: WeekParts, gaps: Mask) -> list[str]:
    rows, measure = sales.rows, sales.measures[0]
    problems = []
    for period, geo in np.argwhere(gaps)[:5]:
        blank = rows.used & (rows.period == period) & (rows.geo.codes == geo) & np.isnan(measure.values)
        when = f"the {rows.periods.unit} of {rows.periods.starts[period]}"
        when += f" in {rows.geo.names[geo]}" if rows.source.geo else ""
        problems.append(
            f"{rows.table.place(int(blank.argmax()), measure.column)}: sales are blank for {when}."
            if blank.any()
            else f"{rows.name}: sales are missing for {when}."
        )
    weeks = parts.weeks.starts[parts.weeks_touching(gaps.max(axis=1))]
    advice = f"Fill them in, or leave the weeks out with exclude_weeks: [{week_ranges(weeks)}]."
    if rows.periods.unit == "day" or rows.source.geo:
        advice += " If nothing was sold then, set missing: zero under sales."
    if rare := [
        geo
        for geo, share in zip(rows.geo.names, gaps.mean(axis=0), strict=True)
        if share > 0.5 and rows.source.geo
    ]:
        advice += f" The geo {quoted(rare)} has few rows: respell it with geo_names, or use where_not."
    return [*problems, f"{rows.name}: sales are incomplete in {counted(len(weeks), 'week')}. {advice}"]
