"""The parts of a page. They hold plain text, which the template escapes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ..results import Check
from .charts import BLUE, GREY, ORANGE, Mark, Style
from .summary import Point, Row
from .svg import Chart, side_by_side
from .wording import ABSENT, Units, any_long, text

MAX_ROWS = 400
ROWS_AT_A_GLANCE = 12
_COLUMNS_ON_PAPER = 9

CALIBRATED = Style("Calibrated model", BLUE, "dot")
NAIVE = Style("Naive model", GREY, "ring")
EXPERIMENT = Style("Experiment", ORANGE, "diamond")


class Column(NamedTuple):
    title: str
    say: Callable[[Row], str]
    numeric: bool = True


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"
    words: str
    heading: str = ""


@dataclass(frozen=True)
class Figure:
    """A `key` names a plot that Dagster and MLflow show too. With `panels`, `chart` is their legend.

    With `parts`, a page shows those in place of the chart, which is too tall for paper.
    """

    kind: ClassVar[str] = "figure"
    chart: Chart
    key: str = ""
    panels: Sequence[Chart] = ()
    parts: Sequence[Chart] = ()


@dataclass(frozen=True)
class Table:
    """With a `fold`, the table is hidden behind those words until it is opened. `shades` tint the cells."""

    kind: ClassVar[str] = "table"
    columns: Sequence[Column]
    cells: list[list[str]]
    left_out: int = 0
    fold: str = ""
    shades: Sequence[Sequence[float]] = ()

    @property
    def stacked(self) -> bool:
        """Whether each row's name stands above its figures, where it would else wrap many times beside them."""
        figures = [column.numeric for column in self.columns]
        return sum(figures) > 2 and not figures[0] and any_long(row[0] for row in self.cells)


@dataclass(frozen=True)
class Beside:
    """Two columns on a wide page, and one after the other on a narrow one."""

    kind: ClassVar[str] = "beside"
    left: Sequence["Block"]
    right: Sequence["Block"]


@dataclass(frozen=True)
class Points:
    kind: ClassVar[str] = "points"
    points: Sequence[Point]


type Block = Text | Figure | Table | Beside | Points


@dataclass(frozen=True, eq=False)
class Run:
    """All that the report may draw on."""

    tables: Mapping[str, pd.DataFrame]
    units: Units
    checks: Sequence[Check] = ()
    notices: Sequence[str] = ()

    def get(self, name: str) -> pd.DataFrame | None:
        """The table, unless it is absent or empty."""
        found = self.tables.get(name)
        return found if found is not None and len(found) else None

    def returns(self, title: str, key: str) -> Column:
        """A column of ROAS, or of CPA, with its interval."""

        def say(row: Row) -> str:
            ends = sorted(float(self.units.shown(row[f"{key}_{end}"])) for end in ("low", "high"))
            return _with_interval(self.units.shown_number, float(self.units.shown(row[key])), *ends)

        return Column(title, say)

    def return_marks(self, frame: pd.DataFrame, key: str, style: Style) -> list[Mark]:
        """A mark in each channel's row."""
        value, low, high = (self.units.shown(frame[key + end].to_numpy()) for end in ("", "_low", "_high"))
        return [
            Mark(str(row), style, *each)
            for row, *each in zip(frame["channel"], value, low, high, strict=True)
        ]


def rows_of(frame: pd.DataFrame) -> list[Row]:
    # Several times faster than `to_dict` on the wide, short tables that an edit in the planner makes.
    names = list(frame.columns)
    return [dict(zip(names, row, strict=True)) for row in frame.to_numpy(object)]


def table(frame: pd.DataFrame, columns: Iterable[Column], fold: str = "") -> Table:
    columns = list(columns)
    cells = [[column.say(row) for column in columns] for row in rows_of(frame.head(MAX_ROWS))]
    filled = [i for i in range(len(columns)) if any(row[i] not in ("", ABSENT) for row in cells)]
    return Table(
        [columns[i] for i in filled],
        [[row[i] for i in filled] for row in cells],
        len(frame) - len(cells),
        fold,
    )


def crossed(title: str, said: pd.DataFrame, shades: pd.DataFrame | None = None) -> Iterator[Table]:
    """A frame of text as it is, in as many tables as it takes to fit paper. `shades` run from -1 to 1."""
    count = -(-said.shape[1] // _COLUMNS_ON_PAPER)
    for part in np.array_split(np.arange(said.shape[1]), count) if count else ():
        own = said.iloc[:MAX_ROWS, part]
        columns = [Column(title, str, numeric=False), *(Column(str(name), str) for name in own.columns)]
        tints = () if shades is None else [[0.0, *row] for row in shades.iloc[:, part].fillna(0).to_numpy()]
        yield Table(columns, [list(row) for row in own.itertuples()], len(said) - len(own), shades=tints)


def beside_notes(parts: Sequence[Chart], notes: Sequence[Block], key: str) -> Iterator[Block]:
    """A chart beside its notes, or under them if it comes in several parts."""
    if len(parts) == 1:
        yield Beside([Figure(parts[0], key)], notes)
    else:
        yield from notes
        yield Figure(side_by_side(key, parts, columns=2), key, parts=parts)


def figures_in(blocks: Iterable[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Beside):
            yield from figures_in([*block.left, *block.right])
        elif isinstance(block, Figure):
            yield block


def words(title: str, key: str, say: Callable[[Any], str] = text) -> Column:
    return Column(title, lambda row: say(row.get(key)), numeric=False)


def figures(title: str, key: str, say: Callable[..., str], **options: Any) -> Column:
    return Column(title, lambda row: say(row.get(key), **options))


def intervals(title: str, key: str, say: Callable[[float], str]) -> Column:
    return Column(title, lambda row: _with_interval(say, row[key], row[f"{key}_low"], row[f"{key}_high"]))


def _with_interval(say: Callable[[float], str], value: float, low: float, high: float) -> str:
    return (
        say(value) if pd.isna(value) or say(low) == say(high) else f"{say(value)} ({say(low)} to {say(high)})"
    )
