"""Scales and shapes: what every chart is made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from math import ceil, floor, log10
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..panel import Floats

type Marker = Literal["dot", "ring", "diamond", "square", "line", "dashes", "band"]

INK, MUTED, GRID = "#1c2733", "#5b6773", "#e3e7eb"
# Okabe and Ito's colours, which colour-blind readers can tell apart. No two series differ by colour alone.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#7d8791"
CHARACTER = 6.8  # pixels, on average


class Style(NamedTuple):
    name: str
    colour: str
    marker: Marker


class Shape(NamedTuple):
    tag: str
    attributes: dict[str, Any]
    text: str = ""
    tip: str = ""


@cache
def templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@dataclass(frozen=True)
class Scale:
    """From values to pixels. Values beyond the ends are drawn on them."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    @classmethod
    def over(cls, values: Iterable[float], start: float, end: float, *, log: bool = False) -> Self:
        known = np.array(list(values), float)
        known = known[np.isfinite(known) & (known > 0 if log else True)]
        low, high = (known.min(), known.max()) if len(known) else (1.0, 1.0)
        if log:
            return cls(low / 1.15, high * 1.15, start, end, log)
        margin = 0.03 * (high - low) or abs(high) or 1.0
        return cls(low - margin * (low != 0), high + margin, start, end)

    def __call__(self, values: Any) -> Any:
        warp: Callable[[Any], Any] = np.log if self.log else np.asarray
        low, high, at = (warp(each) for each in (self.low, self.high, np.clip(values, self.low, self.high)))
        return np.round(self.start + (at - low) / (high - low) * (self.end - self.start), 1)

    def ticks(self, most: int) -> list[float]:
        """Round values on the scale."""
        if self.log and self.high > 4 * self.low:
            powers = 10.0 ** np.arange(floor(log10(self.low)), ceil(log10(self.high)) + 1)
            choices = [np.outer(powers, digits).ravel() for digits in ([1, 2, 5], [1, 3], [1])]
        else:
            power = 10.0 ** floor(log10((self.high - self.low) / most))
            steps = power * np.array([1, 2, 5, 10, 20])
            choices = [np.arange(ceil(self.low / step), self.high / step + 1) * step for step in steps]
        inside = [[float(tick) for tick in each if self.low <= tick <= self.high] for each in choices]
        return next(
            (each for each in inside if len(each) <= most), inside[-1][:: ceil(len(inside[-1]) / most) or 1]
        )


@dataclass
class Chart:
    title: str
    width: float
    height: float
    shapes: list[Shape] = field(default_factory=list)
    insets: list[tuple[float, float, "Chart"]] = field(default_factory=list)

    def svg(self) -> Markup:
        """Valid inside a page and as a file of its own."""
        return Markup(templates().get_template("chart.svg.j2").render(chart=self))

    def add(self, tag: str, *, text: str = "", tip: str = "", **attributes: Any) -> None:
        named = {
            key.replace("_", "-"): round(float(value), 2) if isinstance(value, float) else value
            for key, value in attributes.items()
        }
        self.shapes.append(Shape(tag, named, _printable(text), _printable(tip)))

    def label(
        self, x: float, y: float, text: str, anchor: str = "start", *, most: int = 200, **look: Any
    ) -> None:
        shown = text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
        tip = "" if shown == text else text
        self.add("text", x=x, y=y + 4, text=shown, tip=tip, text_anchor=anchor, **{"fill": MUTED} | look)

    def rule(self, x1: float, y1: float, x2: float, y2: float, colour: str = GRID, **look: Any) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **look)

    def path(self, x: Floats, y: Floats, style: Style) -> None:
        """A line, broken where a value is missing."""
        known = ~np.isnan(y)
        starts = known & ~np.concatenate([[False], known[:-1]])
        steps = (
            f"{'M' if new else 'L'}{a:g} {b:g}"
            for a, b, new in zip(x[known], y[known], starts[known], strict=True)
        )
        dashes = "5 4" if style.marker == "dashes" else None
        self.add(
            "path",
            d="".join(steps),
            fill="none",
            stroke=style.colour,
            stroke_width=1.7,
            stroke_dasharray=dashes,
        )

    def band(self, x: Floats, low: Floats, high: Floats, colour: str) -> None:
        known = ~np.isnan(low + high)
        around = zip([*x[known], *x[known][::-1]], [*low[known], *high[known][::-1]], strict=True)
        self.add(
            "polygon", points=" ".join(f"{a:g},{b:g}" for a, b in around), fill=colour, fill_opacity=0.17
        )

    def marker(self, x: float, y: float, style: Style, tip: str = "") -> None:
        match style.marker:
            case "dot" | "ring":
                fill = style.colour if style.marker == "dot" else "#fff"
                self.add("circle", cx=x, cy=y, r=4, fill=fill, stroke=style.colour, stroke_width=1.7, tip=tip)
            case "diamond":
                self.add("path", d=f"M{x:g} {y - 5.5:g}l5.5 5.5-5.5 5.5-5.5-5.5z", fill=style.colour, tip=tip)
            case "square":
                self.add("rect", x=x - 3.5, y=y - 3.5, width=7, height=7, fill=style.colour, tip=tip)
            case "band":
                self.add("rect", x=x - 9, y=y - 5, width=18, height=10, fill=style.colour, fill_opacity=0.17)
            case _:
                self.path(np.array([x - 9, x + 9]), np.array([y, y]), style)

    def legend(self, styles: Iterable[Style], x: float, y: float = 10.0) -> None:
        for style in dict.fromkeys(styles):
            self.marker(x + 9, y, style)
            self.label(x + 23, y, style.name, fill=INK)
            x += 40 + CHARACTER * len(style.name)


def _printable(text: str) -> str:
    # XML forbids control characters even when they are escaped.
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)
