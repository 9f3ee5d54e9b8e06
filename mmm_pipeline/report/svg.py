"""Matplotlib's figures as SVG that is valid both inside a page and as a file of its own."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree import ElementTree

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, MUTED, GRID, WASH = "#1c2733", "#5b6773", "#e3e7eb", "#f5f7f9"

_SVG = "http://www.w3.org/2000/svg"
_FONTS = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mmm",  # Without it, the same chart gets other ids each time that it is drawn.
    "text.parse_math": False,  # "$5 to $10" is not a formula.
    "font.size": 13,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
    "grid.color": GRID,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.35,
}
# Matplotlib's settings are global, and the planner draws for several people at once.
_DRAWING = threading.Lock()

ElementTree.register_namespace("", _SVG)
ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")


class Chart(NamedTuple):
    svg: Markup
    width: float
    height: float


@contextmanager
def new_figure(width: float, height: float) -> Iterator["Figure"]:
    """A figure in the house style, sized in pixels. Pass it to `as_chart` inside the block."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
        # The reader's own fonts draw the text, so those of Matplotlib need not have every letter.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield Figure(figsize=(width / 72, height / 72), dpi=72)


def as_chart(figure: "Figure", title: str, tips: Mapping[str, str] | None = None) -> Chart:
    """`tips` are shown on hovering, by the `gid` of their artist."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    drawn = ElementTree.fromstring(text.getvalue())
    # Inside a page, the first child's style sheet would apply to everything, and the ids would repeat.
    drawn.remove(drawn[0])
    for group in drawn.iter(f"{{{_SVG}}}g"):
        if tip := (tips or {}).get(group.attrib.pop("id", "")):
            ElementTree.SubElement(group, f"{{{_SVG}}}title").text = printable(tip)
    for label in drawn.iter(f"{{{_SVG}}}text"):
        label.set("style", re.sub(r"font-family:[^;]*;? ?", "", label.get("style", "")))
    return _framed(list(drawn), title, *figure.bbox.size)


def side_by_side(title: str, charts: Sequence[Chart], columns: int, legend: Chart | None = None) -> Chart:
    """Charts of one width as one picture, under their legend if they share one."""
    width, height, top = charts[0].width, max(each.height for each in charts), legend.height if legend else 0
    corners = [(i % columns * width, top + i // columns * height) for i in range(len(charts))]
    parts = [ElementTree.fromstring(chart.svg) for chart in charts]
    for part, (x, y) in zip(parts, corners, strict=True):
        part.attrib |= {"x": f"{x:g}", "y": f"{y:g}"}
    above = [ElementTree.fromstring(legend.svg)] if legend else []
    return _framed(above + parts, title, columns * width, corners[-1][1] + height)


def printable(text: str) -> str:
    """XML forbids control characters even when they are escaped."""
    return "".join(each if each.isprintable() or each == "\u00a0" else " " for each in text)


def _framed(parts: list[ElementTree.Element], title: str, width: float, height: float) -> Chart:
    root = ElementTree.Element(
        f"{{{_SVG}}}svg",
        {
            "width": f"{width:g}",
            "height": f"{height:g}",
            "viewBox": f"0 0 {width:g} {height:g}",
            "role": "img",
            "aria-label": printable(title),
            "font-family": _FONTS,
            "stroke-linejoin": "round",
        },
    )
    root.extend(parts)
    text = re.sub(r"\s*\n\s*", " ", ElementTree.tostring(root, "unicode")).replace("> <", "><")
    # A tenth of a pixel is enough, and halves the size of a page.
    text = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), text)
    return Chart(Markup(text), width, height)
