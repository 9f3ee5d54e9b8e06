"""`mmm check`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import InputError
from ..console import ProjectFolder, notify, out, print_table

if TYPE_CHECKING:
    from ...inputs import Inputs

app = typer.Typer()


@app.command()
def check(
    folder: ProjectFolder = Path(),
    panel: Annotated[bool, typer.Option("--panel", help="Print only the weekly table, as CSV.")] = False,
) -> None:
    """Read and validate everything, and show what was understood. Nothing is fitted or written."""
    from ...config import load_project
    from ...export import csv_text
    from ...inputs import accepted_anchors, read_inputs, settings_to_fit
    from ...model.detection import link_advice
    from ...runs import published_run
    from ...tracking.claims import name_problem

    project = load_project(folder)
    inputs = read_inputs(project, accepted_anchors(published_run(project)))
    reading, ledger = inputs.reading, inputs.ledger
    notify(inputs.notices)
    if panel:
        # As bytes, so that the CSV is UTF-8 with plain line ends in any locale.
        sys.stdout.buffer.write(csv_text(reading.panel.to_frame()).encode())
    else:
        _show(inputs)
    try:
        settings_to_fit(project, reading.panel, ledger)
        if problem := name_problem(project):
            raise InputError(problem)
    except InputError as error:
        if not panel:
            raise
        notify(error.problems)  # A table that is too short to fit is still the table that was asked for.
    else:
        notify(link_advice(reading.panel, project.settings.model, ledger.live))
    if not panel and any(each.status == "fail" for each in ledger.checks):
        raise typer.Exit(3)


def _show(inputs: "Inputs") -> None:
    from ...ingest.summary import channel_table, describe
    from ...results import checks_table

    reading, ledger = inputs.reading, inputs.ledger
    out.print(describe(reading))
    print_table(reading.sources, "Sources")
    print_table(channel_table(reading), "Channels")
    if len(ledger.table):
        print_table(
            ledger.table[["id", "channel", "metric", "estimate", "se", "status", "reason"]], "Anchors"
        )
    print_table(checks_table(inputs.checks), "Checks")
