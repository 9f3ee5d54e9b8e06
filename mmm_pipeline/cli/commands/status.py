"""`mmm status`."""

from pathlib import Path
from typing import Annotated

import typer

from ..console import ProjectFolder, print_table

app = typer.Typer()


@app.command()
def status(
    folder: ProjectFolder = Path(),
    csv: Annotated[bool, typer.Option("--csv", help="Print it as CSV.")] = False,
) -> None:
    """Show the state of a project, or of each one in a folder of projects, the worst first."""
    from ...config import load_project
    from ...config.portfolio import Portfolio
    from ...export import csv_text
    from ...operations.status import status_of, status_table

    if portfolio := Portfolio.at(folder):
        table = status_table(map(status_of, portfolio.members()))
    else:
        project = load_project(folder)
        table = status_table([status_of(project.path)])
    if csv:
        typer.echo(csv_text(table), nl=False)
    else:
        shown = table.assign(late=table["late"].map({True: "late"}))
        print_table(shown.rename(columns=lambda name: name.replace("_", " ")), "Projects")
