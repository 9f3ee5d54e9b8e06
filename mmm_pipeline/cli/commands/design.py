"""`mmm design`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import InputError
from ..console import ProjectFolder, err, notify, print_table
from .readout import listed_names

if TYPE_CHECKING:
    from ...designing import TestDesign

app = typer.Typer()


@app.command()
def design(
    start: Annotated[str, typer.Option(metavar="DATE", help="The test's first day, as 2025-03-17.")],
    folder: ProjectFolder = Path(),
    weeks: Annotated[
        int | None, typer.Option(help="Weeks of changed spend; by default what pays best.")
    ] = None,
    channels: Annotated[
        str, typer.Option(metavar="A,B", help="The channels; by default those that pay.")
    ] = "",
    exclude: Annotated[str, typer.Option(metavar="C,D", help="Geos that must spend as usual.")] = "",
    max_swing: Annotated[
        float | None, typer.Option(help="The largest change in a geo's spend, as 0.5 for 50%.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(help="The most that the test may be expected to cost.")
    ] = None,
    workbook: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the media buyer's budgets to this .xlsx file.")
    ] = None,
) -> None:
    """Design a geo test of several channels at once, and print it as CSV."""
    from ...designing import design_test
    from ...export import csv_text

    if workbook and workbook.suffix.lower() != ".xlsx":
        raise InputError(f"--workbook: {workbook} would be an Excel file. End its name with .xlsx.")
    limits = {
        name: own for name, own in (("max_swing", max_swing), ("max_cost", max_cost)) if own is not None
    }
    found = design_test(
        folder,
        start,
        weeks=weeks,
        channels=listed_names(channels),
        exclude_geos=listed_names(exclude),
        **limits,
    )
    if workbook:
        try:
            found.write_workbook(workbook)
        except OSError as error:
            raise InputError(
                f"{workbook}: it cannot be written ({error.strerror}). Choose another place."
            ) from error
    sys.stdout.buffer.write(csv_text(found.rows).encode())
    describe(found)


def describe(found: "TestDesign") -> None:
    """Say what the design tests and leaves out, what it costs, and whether it is worth that."""
    table, design = found.channels, found.proposal.design
    basis = f"run {found.run_id}" if found.run_id else "a fit of today's data, since no run is published"
    title = f"{len(design.geos)} geos, {design.start} to {design.end}, read until {design.read_until}"
    print_table(table[table["note"] == ""].drop(columns="note"), title, err)
    for row in table[table["note"] != ""].itertuples():
        err.print(f"Left out: {row.channel}. {row.note}")
    notify(found.notices)
    err.print(f"{found.summary['advice']} These figures rest on {basis}.")
    if not found.summary["worth_running"]:
        asked = found.proposal.brief.channels or found.proposal.brief.weeks
        verdict = (
            "This test is not worth running" if asked else "No such test is worth running, not even this one"
        )
        err.print(f"{verdict}. More geos or a larger swing could change that.", style="red")
