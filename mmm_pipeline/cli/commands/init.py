"""`mmm init`."""

from pathlib import Path
from typing import Annotated

import typer

from ...errors import InputError
from ..console import err, notify, out

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The project folder, made if need be.")],
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Sales, spend, controls and anchors.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing mmm.yaml.")] = False,
) -> None:
    """Write a commented mmm.yaml, drafted from the files' columns."""
    from ...config import load_project
    from ...ingest import read_project
    from ...ingest.draft import start_project

    draft = start_project(folder, files or [], replace=force)
    notify(draft.notices)
    out.print(f"Wrote {draft.path}")
    for question in draft.questions:
        err.print(f"Question: {question}", style="yellow")
    steps = ["fill in the lines marked TODO"] * draft.has_blanks
    steps += ["settle and delete the questions at its top"] * bool(draft.questions)
    if steps:
        err.print(f"In that file, {' and '.join(steps)}. Then run: mmm check {folder}")
        return
    try:
        panel = read_project(load_project(folder)).panel
    except InputError as error:
        err.print(f"The draft does not load yet:\n{error}", style="yellow")
    else:
        out.print(f"It reads {len(panel.weeks)} weeks and the channels {', '.join(panel.channels)}.")
    err.print(f"Review the lines marked as a guess, then run: mmm check {folder}")
