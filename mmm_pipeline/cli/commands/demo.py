"""`mmm demo`."""

from pathlib import Path
from typing import Annotated

import typer

from ...errors import InputError
from ..console import err, print_table

app = typer.Typer()

SEED = 1
TESTS = 4


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write the project.")] = Path(
        "demo"
    ),
    run: Annotated[bool, typer.Option(help="Run the refit, or only write the files.")] = True,
) -> None:
    """Write a simulated business with experiments, run it, and print the results beside the truth."""
    from ...config import load_project
    from ...config.gitignore import write_gitignore
    from ...simulate import simulate
    from ...simulate.project import project_files, write_project

    business = simulate("real", SEED)
    tests = business.tests(TESTS)
    for name, text in project_files(business, tests).items():
        if (folder / name).exists() and (folder / name).read_text("utf-8", "replace") != text:
            raise InputError(
                f"{folder / name} is not the demo's own file, and would be lost. Give `mmm demo` a new folder."
            )
    try:
        write_project(folder, business, tests)
        write_gitignore(folder)
    except OSError as error:
        raise InputError(
            f"{folder}: the demo cannot be written there ({error.strerror}). Choose another folder."
        ) from error
    err.print(f"Wrote a simulated business with {TESTS} experiments to {folder}")
    if not run:
        return

    from ...lab.truth import beside_truth
    from ..refit import finish, run_with_progress

    outcome = run_with_progress(load_project(folder))
    roas, verdict = beside_truth(business, tests, outcome.run.table("roas"), outcome.run.table("plan"))
    print_table(roas, "ROAS beside the truth")
    print_table(outcome.run.table("plan")[["channel", "current_spend", "planned_spend"]], "The next 13 weeks")
    typer.echo(verdict)
    finish(outcome)
