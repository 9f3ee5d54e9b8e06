"""The two kinds of chart: intervals by row, and curves.

A chart is narrow enough to be read whole on a phone, so a wide page sets two of them side by side.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from math import ceil
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from .svg import INK, MUTED, WASH, Chart, as_chart, new_figure, printable
from .wording import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

type Say = Callable[[float], str]
type Marker = Literal["dot", "ring", "diamond", "line", "dashes", "band", "bar"]

# Okabe and Ito's colours, which colour-blind readers can tell apart. No two series differ by colour alone.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#7d8791"

WIDTH = 480
_PANEL = (320, 160)
_CHARACTER, _LINE = 7.6, 17  # pixels, for a wide font
_LONGEST_SIDE_LABEL = 16
_MOST_ROWS = 14
_WIDE_RANGE = 15  # from the smallest value to the largest, past which a scale turns logarithmic
_LOOKS: dict[Marker, dict[str, Any]] = {
    "dot": {"marker": "o", "linestyle": ""},
    "ring": {"marker": "o", "linestyle": "", "markerfacecolor": "white"},
    "diamond": {"marker": "D", "linestyle": "", "markersize": 6},
    "line": {},
    "dashes": {"linestyle": (0, (3, 2))},
    "band": {"linewidth": 10, "alpha": 0.17, "solid_capstyle": "butt"},
    "bar": {"linewidth": 13, "solid_capstyle": "butt"},
}


class Style(NamedTuple):
    name: str
    colour: str
    marker: Marker

    @property
    def look(self) -> dict[str, Any]:
        """The keywords of Matplotlib's `plot`."""
        usual = {"color": self.colour, "linewidth": 1.8, "markersize": 7, "markeredgewidth": 1.6}
        return usual | _LOOKS[self.marker]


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
) -> Chart:
    """Each row's marks, one below another, on a scale that holds all marks. A long name stands above its row."""
    marks = [mark for mark in marks if not np.isnan(mark.value)]
    longest = max(map(len, rows), default=0)
    above = longest > _LONGEST_SIDE_LABEL
    labels = [_wrapped(row, WIDTH - 30) if above else [printable(row)] for row in rows]
    by_row = [[mark for mark in marks if mark.row == row] for row in rows]
    heads = [_LINE * len(label) * above for label in labels]
    edges = np.cumsum(
        [0, *(head + 12 + 11 * max(len(own), 1) for head, own in zip(heads, by_row, strict=True))]
    )
    centres = [mark.value for mark in marks if 0 < mark.value < np.inf]
    log = bool(may_be_log and centres and max(centres) > _WIDE_RANGE * min(centres))
    ends = _ends([*(each for mark in marks for each in mark[2:5]), 0, *(line[1:] if line else ())], log)
    styles = [mark.style for mark in marks if mark.style.name]
    if line:
        styles.append(Style(f"{line[0]}, {say(line[1])}", INK, "dashes"))
    header = _Header(_wrapped(title + ", on a log scale" * log, WIDTH - 40), styles, WIDTH)

    with new_figure(WIDTH, header.height + edges[-1] + 28) as figure:
        axes = header.axes_on(figure, left=8 if above else 14 + _CHARACTER * longest, bottom=28)
        axes.set(xscale="log" if log else "linear", xlim=ends, ylim=(max(edges[-1], 1), 0), yticks=[])
        _number_ticks(axes.xaxis, say, 6)
        across, tips = axes.get_yaxis_transform(), {}
        for index, (label, own, head, edge) in enumerate(zip(labels, by_row, heads, edges, strict=False)):
            if index % 2 == 0:
                axes.axhspan(edge, edges[index + 1], color=WASH, linewidth=0, zorder=0)
            for place, words in enumerate(label):
                at = (0.01, edge + 12 + _LINE * place) if above else (-0.02, edges[index : index + 2].mean())
                behind = {"facecolor": "white" if index % 2 else WASH, "linewidth": 0, "pad": 1}
                side: dict[str, Any] = {"bbox": behind} if above else {"ha": "right"}
                axes.text(*at, words, transform=across, va="center", **side)
            for place, mark in enumerate(own):
                gid = f"mark-{index}-{place}"
                tips[gid] = _draw_mark(axes, mark, edge + head + 11.5 + 11 * place, say, gid)
        if line:
            axes.axvline(line[1], **styles[-1].look | {"linewidth": 1})
        if not log:
            axes.axvline(0, color=MUTED, linewidth=0.8, clip_on=False)
        return as_chart(figure, title, tips)


def interval_charts(title: str, rows: Sequence[str], marks: Sequence[Mark], **options: Any) -> list[Chart]:
    """As `interval_chart`, in as many parts on one scale as it takes to fit paper."""
    marks, size = (
        [mark for mark in marks if mark.row in rows],
        ceil(len(rows) / ceil(len(rows) / _MOST_ROWS or 1)),
    )
    return [interval_chart(title, part, marks, **options) for part in list(batched(rows, size or 1)) or [()]]


def curve_chart(
    title: str,
    series: Sequence[Series],
    *,
    say_x: Say | None = None,
    say_y: Say = number,
    from_zero: bool = False,
) -> Chart:
    """Without `say_x`, x is dates."""
    header = _Header(_wrapped(title, WIDTH - 40), [each.style for each in series], WIDTH)
    return _curves(title, header, 230, series, say_x, say_y, from_zero)


def panel_charts(panels: dict[str, list[Series]], *, say_x: Say | None = None, say_y: Say) -> list[Chart]:
    """Small charts of one size, each under its name. They share a legend, which `legend_of` draws."""
    width, height = _PANEL
    titles = {name: _wrapped(name, width - 40) for name in panels}
    most = max(map(len, titles.values()), default=0)
    return [
        _curves(name, _Header([""] * (most - len(lines)) + lines, [], width), height, own, say_x, say_y, True)
        for (name, lines), own in zip(titles.items(), panels.values(), strict=True)
    ]


def legend_of(styles: Sequence[Style]) -> Chart:
    header = _Header([], styles, WIDTH)
    with new_figure(WIDTH, header.height) as figure:
        header.draw(figure)
        return as_chart(figure, "Legend")


class _Header:
    """A chart's title and legend, whose height is known before anything is drawn."""

    def __init__(self, title: list[str], styles: Iterable[Style], width: int) -> None:
        self.title, self.width, self.styles = title, width, list(dict.fromkeys(styles))
        widths = [40 + _CHARACTER * 0.92 * len(style.name) for style in self.styles]
        self.columns = max(
            count
            for count in range(1, max(len(widths), 1) + 1)
            if count == 1 or sum(map(max, np.array_split(widths, count))) <= width
        )
        self.height = 12 + _LINE * len(title) + 19 * ceil(len(widths) / self.columns)

    def draw(self, figure: "Figure") -> None:
        from matplotlib.lines import Line2D

        height = figure.bbox.height
        for place, words in enumerate(self.title):
            figure.text(2 / self.width, 1 - (14 + _LINE * place) / height, words, weight="bold")
        if self.styles:
            figure.legend(
                [Line2D([], [], **style.look) for style in self.styles],
                [printable(style.name) for style in self.styles],
                loc="upper left",
                bbox_to_anchor=(2 / self.width, 1 - (6 + _LINE * len(self.title)) / height),
                ncols=self.columns,
            )

    def axes_on(self, figure: "Figure", left: float, bottom: float) -> "Axes":
        """Draw the header, and return axes that fill the rest. Fixed margins cost far less than a layout."""
        self.draw(figure)
        width, height = figure.bbox.size
        box = np.array([left, bottom, width - left - 26, height - bottom - self.height])
        return figure.add_axes(tuple(box / [width, height, width, height]))


def _curves(
    title: str,
    header: _Header,
    height: int,
    series: Sequence[Series],
    say_x: Say | None,
    say_y: Say,
    from_zero: bool,
) -> Chart:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    ticks = header.width // 80
    with new_figure(header.width, header.height + height) as figure:
        axes = header.axes_on(figure, left=62, bottom=32)
        for each in series:
            x = np.asarray(each.x, float) if say_x else pd.to_datetime(each.x).to_numpy()
            if each.low is not None:
                axes.fill_between(x, each.low, each.high, color=each.style.colour, alpha=0.15, linewidth=0)
            if each.style.marker != "band":
                axes.plot(x, np.asarray(each.y, float), **each.style.look)
        if from_zero or axes.dataLim.y0 <= 0 <= axes.dataLim.y1:
            axes.axhline(0, color=MUTED, linewidth=0.8, zorder=1)
        axes.margins(x=0.02)
        _number_ticks(axes.yaxis, say_y, ticks + 1)
        if say_x:
            _number_ticks(axes.xaxis, say_x, ticks)
        else:
            dates = AutoDateLocator(minticks=2, maxticks=ticks + 1)
            looks = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S"]
            firsts = ["", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
            axes.xaxis.set_major_locator(dates)
            axes.xaxis.set_major_formatter(
                ConciseDateFormatter(dates, formats=looks, zero_formats=firsts, show_offset=False)
            )
        axes.tick_params(axis="x", length=4, pad=8, grid_alpha=0)
        return as_chart(figure, title)


def _draw_mark(axes: "Axes", mark: Mark, y: float, say: Say, gid: str) -> str:
    """Return its tip. A value beyond the scale, such as a CPA with no end, is drawn on the edge."""
    value, low, high = np.clip(mark[2:5], *axes.get_xlim())
    tip, colour = f"{mark.note or mark.style.name or mark.row}: {say(mark.value)}", mark.style.colour
    if mark.style.marker == "bar":
        axes.plot([0, value], [y, y], gid=gid, **mark.style.look)
        colour = INK
    else:
        axes.plot(value, y, gid=gid, zorder=3, clip_on=False, **mark.style.look)
    if np.isnan([low, high]).any() or low == high:
        return tip
    axes.plot([low, high], [y, y], color=colour, linewidth=1 if colour == INK else 2)
    return f"{tip} ({' to '.join(map(say, sorted((mark.low, mark.high))))})"


def _number_ticks(axis: "Axis", say: Say, most: int) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 2000 * low else (1,), numticks=most + 2))
    else:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _position: _tick(say, value))
    axis.grid(True)


def _tick(say: Say, value: float) -> str:
    """Without trailing zeros, or a currency in letters, for which an axis has no room."""
    return printable(re.sub(r"(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)|[^\W\d]+\u00a0", r"\1", say(value)))


def _ends(values: Iterable[float], log: bool) -> tuple[float, float]:
    known = np.array(list(values), float)
    known = known[np.isfinite(known) & (known > 0 if log else True)]
    low, high = known.min(), known.max()
    if log:
        return low / 1.15, high * 1.15
    margin = 0.03 * (high - low) or 1.0
    return low - margin * (low != 0), high + margin


def _wrapped(text: str, pixels: float) -> list[str]:
    return textwrap.wrap(printable(text), int(pixels / _CHARACTER)) or [""]
