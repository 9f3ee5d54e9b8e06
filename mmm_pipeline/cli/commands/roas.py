"""`mmm roas`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..console import ProjectFolder, err, print_table

app = typer.Typer()


@app.command()
def roas(
    period: Annotated[str, typer.Option(help='2026, 2026-Q3, 2026-07, or "2026-07-06 to 2026-08-02".')],
    folder: ProjectFolder = Path(),
    due_to: Annotated[
        bool, typer.Option("--due-to", help="Explain the change on a year before instead.")
    ] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print only the table, as CSV.")] = False,
) -> None:
    """Show what each channel returned in a period, from the published fit."""
    from ...export import csv_text
    from ...planning import Planning

    planning = Planning.load(folder)
    table = planning.due_to(period) if due_to else planning.look_back(period)
    err.print(f"From run {planning.run_id}, with data to {planning.panel.last_day}.")
    if csv:
        sys.stdout.buffer.write(csv_text(table).encode())
    else:
        shown = table.drop(columns=["model", "unit", "period", "weeks", "complete"], errors="ignore")
        print_table(shown, f"{table['period'][0]}: {table['weeks'][0]} weeks")
