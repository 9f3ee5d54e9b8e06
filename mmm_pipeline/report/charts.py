"""The two kinds of chart: intervals by row, and curves."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..panel import Floats
from .drawing import CHARACTER, GRID, INK, MUTED, Chart, Scale, Style
from .wording import number

type Say = Callable[[float], str]

WIDTH = 960
PANEL = (320, 190)
_LONGEST_LABEL = 34
_WIDE_RANGE = 15  # from the smallest value to the largest, past which a scale turns logarithmic


class Mark(NamedTuple):
    row: str
    style: Style
    value: float
    low: float = np.nan
    high: float = np.nan
    note: str = ""


@dataclass(frozen=True, eq=False)
class Series:
    """A line or some markers, by its style, over a band if it has one."""

    style: Style
    x: Any
    y: Any
    low: Any = None
    high: Any = None


def interval_chart(
    title: str,
    rows: Sequence[str],
    marks: Sequence[Mark],
    *,
    say: Say = number,
    line: tuple[str, float] | None = None,
    may_be_log: bool = False,
    legend: bool = True,
) -> Chart:
    """Each row's marks, one below another, on a shared scale. The title names that scale."""
    by_row = {row: [mark for mark in marks if mark.row == row] for row in rows}
    heights = [10 + 11 * max(len(own), 1) for own in by_row.values()]
    left = 16 + CHARACTER * min(max(map(len, rows), default=0), _LONGEST_LABEL)
    top = 14 + 22 * legend + 14 * bool(line)
    bottom = top + sum(heights)
    centres = [mark.value for mark in marks if 0 < mark.value < np.inf]
    log = bool(may_be_log and centres and max(centres) > _WIDE_RANGE * min(centres))
    values = [each for mark in marks for each in (mark.value, mark.low, mark.high)]
    scale = Scale.over([*values, 0, *(line[1:] if line else ())], left, WIDTH - 30, log=log)

    chart = Chart(title, WIDTH, bottom + 46)
    if legend:
        chart.legend((mark.style for mark in marks), left)
    edges = top + np.cumsum([0, *heights])
    for edge, height in list(zip(edges, heights, strict=False))[::2]:
        chart.add("rect", x=0, y=edge, width=WIDTH, height=height, fill="#f5f7f9")
    for tick in scale.ticks(9):
        chart.rule(scale(tick), top, scale(tick), bottom, MUTED if tick == 0 else GRID)
        chart.label(scale(tick), bottom + 12, _tick(say, tick), "middle")
    chart.label((left + WIDTH) / 2, bottom + 32, title + ", on a log scale" * log, "middle")
    if line:
        at = scale(line[1])
        chart.rule(at, top - 4, at, bottom, INK, stroke_dasharray="4 3")
        chart.label(
            at, top - 13, f"{line[0]} {say(line[1])}", "end" if at > WIDTH - 160 else "start", fill=INK
        )
    for (row, own), edge, height in zip(by_row.items(), edges, heights, strict=False):
        chart.label(left - 10, edge + height / 2, row, "end", most=_LONGEST_LABEL, fill=INK)
        for position, mark in enumerate(own):
            _draw_mark(chart, mark, scale, edge + 10.5 + 11 * position, say)
    return chart


def curve_chart(
    title: str,
    series: Sequence[Series],
    *,
    say_x: Say | None = None,
    say_y: Say = number,
    x_title: str = "",
    panel: bool = False,
    from_zero: bool = False,
) -> Chart:
    """Without `say_x`, x is dates. A `panel` is one of many small charts, and has no legend of its own."""
    width, height = PANEL if panel else (WIDTH, 300)
    top, bottom, left = 26 if panel else 54, height - 24 - 18 * bool(x_title), 58
    xs = [np.asarray(each.x, float) if say_x else _days(each.x) for each in series]
    ys = [y for each in series for y in (each.y, each.low, each.high) if y is not None]
    across = Scale.over(np.concatenate(xs), left, width - 18)
    up = Scale.over(np.concatenate([*ys, [0] * from_zero]), bottom, top)

    chart = Chart(title, width, height)
    chart.label(left, 10, title, most=36 if panel else 120, fill=INK, font_weight=600)
    if not panel:
        chart.legend((each.style for each in series), left, 32.0)
    for tick in up.ticks(5 if panel else 7):
        chart.rule(left, up(tick), width - 18, up(tick), MUTED if tick == 0 else GRID)
        chart.label(left - 6, up(tick), _tick(say_y, tick), "end")
    most = 5 if panel else 9
    for tick, words in [(t, _tick(say_x, t)) for t in across.ticks(most)] if say_x else _dates(across, most):
        chart.rule(across(tick), bottom, across(tick), bottom + 4, MUTED)
        chart.label(across(tick), bottom + 13, words, "middle")
    if x_title:
        chart.label((left + width) / 2, height - 9, x_title, "middle")
    for each, x in zip(series, xs, strict=True):
        _draw_series(chart, each, across(x), up, say_y)
    return chart


def legend_of(styles: Sequence[Style]) -> Chart:
    chart = Chart("Legend", WIDTH, 22)
    chart.legend(styles, 0)
    return chart


def side_by_side(title: str, legend: Chart, panels: Sequence[Chart]) -> Chart:
    """Small charts as one picture."""
    columns = WIDTH // PANEL[0]
    insets = [
        (float(i % columns * PANEL[0]), legend.height + i // columns * PANEL[1], panel)
        for i, panel in enumerate(panels)
    ]
    height = legend.height + ceil(len(panels) / columns) * PANEL[1]
    return Chart(title, WIDTH, height, legend.shapes, insets)


def _draw_mark(chart: Chart, mark: Mark, scale: Scale, y: float, say: Say) -> None:
    if np.isnan(mark.value):
        return
    tip = f"{mark.note or mark.style.name}: {say(mark.value)}"
    if not np.isnan([mark.low, mark.high]).any():
        low, high = sorted((mark.low, mark.high))
        chart.rule(scale(low), y, scale(high), y, mark.style.colour, stroke_width=2)
        tip += f" ({say(low)} to {say(high)})"
    chart.marker(scale(mark.value), y, mark.style, tip)


def _draw_series(chart: Chart, series: Series, x: Floats, up: Scale, say: Say) -> None:
    y = np.asarray(series.y, float)
    if series.low is not None:
        chart.band(
            x, up(np.asarray(series.low, float)), up(np.asarray(series.high, float)), series.style.colour
        )
    if series.style.marker in ("line", "dashes"):
        chart.path(x, up(y), series.style)
    elif series.style.marker != "band":
        for at, value in zip(x[~np.isnan(y)], y[~np.isnan(y)], strict=True):
            chart.marker(at, up(value), series.style, f"{series.style.name}: {say(value)}")


def _tick(say: Say, value: float) -> str:
    """Without trailing zeros, or a currency in letters, for which an axis has no room."""
    return re.sub(r"(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)|[^\W\d]+\u00a0", r"\1", say(value))


def _days(dates: Any) -> Floats:
    return pd.to_datetime(dates).to_numpy().astype("datetime64[D]").astype(float)


def _dates(scale: Scale, most: int) -> list[tuple[float, str]]:
    first, last = (pd.Timestamp(np.datetime64(int(day), "D")) for day in (scale.low + 1, scale.high))
    months, look = pd.date_range(first, last, freq="MS"), "%b %Y"
    if len(months) < 3:
        months, look = pd.date_range(first, last, freq="7D"), "%d %b"
    step = next((each for each in (1, 2, 3, 6, 12) if len(months) <= each * most), ceil(len(months) / most))
    shown = months[(months.month - 1) % step == 0] if look == "%b %Y" and step <= 12 else months[::step]
    return list(zip(_days(shown), shown.strftime(look), strict=True))
