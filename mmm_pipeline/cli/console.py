"""Results go to standard output; progress and notices go to standard error."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

ProjectFolder = Annotated[Path, typer.Argument(metavar="[DIR]", help="The project folder, with mmm.yaml.")]
Host = Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs MMM_PASSWORD.")]

# Markup is off because users' names, such as "[red] campaign", must print as typed.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def notify(notices: Iterable[str]) -> None:
    for notice in notices:
        err.print(f"Notice: {notice}", style="yellow")


def print_table(frame: "pd.DataFrame", title: str, to: Console = out) -> None:
    table = Table(title=Text(title, style="bold"), title_justify="left", min_width=len(title))
    for name, dtype in frame.dtypes.items():
        table.add_column(Text(str(name)), justify="right" if dtype.kind in "iuf" else "left", overflow="fold")
    for row in frame.astype(object).where(frame.notna(), "").itertuples(index=False):
        table.add_row(*(Text(_cell(value)) for value in row))
    # A pipe has no width to fit, and a folded number cannot be searched for.
    to.print(table, width=None) if to.is_terminal else Console(width=200, stderr=to.stderr).print(table)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) >= 0.1 or value == 0 else f"{value:.2g}"
