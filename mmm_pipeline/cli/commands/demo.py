"""`mmm demo`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import InputError
from ..console import err, print_table
from .design import describe

if TYPE_CHECKING:
    from ...simulate import Business

app = typer.Typer()

SEED = 1
TESTS = 4
GEOS = 50
_DESIGN_FILE, _WORKBOOK = "tests/q1.csv", "tests/q1.xlsx"
# Room for the longest test that the demo's settings allow, and for its cooldown.
_TEST_WEEKS = 16


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write the project.")] = Path(
        "demo"
    ),
    run: Annotated[bool, typer.Option(help="Run the refit, or only write the files.")] = True,
    geo_test: Annotated[
        bool, typer.Option("--geo-test", help="Start with no experiments, and test all channels at once.")
    ] = False,
    until: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="When the data end; by default last week."),
    ] = None,
) -> None:
    """Write a simulated business with experiments, run it, and print the results beside the truth."""
    from ...simulate import WORLDS, simulate
    from ...simulate.project import ending_by

    yesterday = date.today() - timedelta(days=1)
    if until and not date(2000, 1, 1) <= until.date() <= yesterday:
        raise InputError(f"--until: {until.date()} is not a day from 2000 to yesterday. Choose one that is.")
    business = simulate(replace(WORLDS["real"], geos=GEOS if geo_test else 1), SEED)
    business = ending_by(business, until.date() if until else _written_until(folder, business) or yesterday)
    (_with_geo_test if geo_test else _with_holdouts)(folder, business, run)


def _with_holdouts(folder: Path, business: "Business", run: bool) -> None:
    from ...config import load_project
    from ...simulate.project import project_files

    tests = business.tests(TESTS)
    _write_first(folder, project_files(business, tests))
    err.print(f"Wrote a simulated business with {TESTS} experiments to {folder}")
    if not run:
        return

    from ...lab.truth import beside_truth
    from ..refit import finish, run_with_progress

    outcome = run_with_progress(load_project(folder))
    tested = [name for test in tests for name in test.channels]
    roas, verdict = beside_truth(business, tested, outcome.run.table("roas"), outcome.run.table("plan"))
    print_table(roas, "ROAS beside the truth")
    print_table(outcome.run.table("plan")[["channel", "current_spend", "planned_spend"]], "The next 13 weeks")
    typer.echo(verdict)
    finish(outcome)


def _with_geo_test(folder: Path, business: "Business", run: bool) -> None:
    """Run with no tests, design one, let the simulated geos carry it out, and run again."""
    from ...config import load_project
    from ...simulate.project import geo_test_files, write_files

    weeks = len(business.panel.weeks)
    _write_first(folder, geo_test_files(business, weeks - _TEST_WEEKS))
    err.print(f"Wrote a simulated business with {GEOS} geos and no experiments to {folder}")
    if not run:
        return

    from ...designing import design_test
    from ...export import csv_text
    from ...lab.closed_loop import run_design
    from ...lab.truth import before_and_after
    from ..refit import finish, run_with_progress

    before, start = run_with_progress(load_project(folder)), business.panel.weeks[-_TEST_WEEKS].date()
    err.print(f"\nmmm design {folder} --start {start} --workbook {folder / _WORKBOOK}", style="bold")
    found = design_test(folder, start)
    describe(found)
    write_files(folder, {_DESIGN_FILE: csv_text(found.rows)})
    found.write_workbook(folder / _WORKBOOK)

    err.print(
        f"\nThe geos follow {_DESIGN_FILE}, mmm.yaml declares it, and {_TEST_WEEKS} weeks pass.", style="bold"
    )
    tested = run_design(business, found.proposal.design)
    write_files(folder, geo_test_files(tested, weeks, [_DESIGN_FILE]))
    after = run_with_progress(load_project(folder))
    roas, verdict = before_and_after(business, tested, before.run, after.run)
    print_table(roas, "ROAS before and after the test, beside the truth")
    typer.echo(verdict)
    finish(after)


def _written_until(folder: Path, business: "Business") -> date | None:
    """A demo that is already there keeps its dates, so that it can run again in a later week."""
    with (
        suppress(OSError, ValueError, IndexError, OverflowError),
        (folder / "data/sales.csv").open() as sales,
    ):
        first_week = date.fromisoformat(sales.read(200).splitlines()[1][:10])
        if date(1990, 1, 1) < first_week < date.today():
            return first_week + timedelta(weeks=len(business.panel.weeks), days=-1)
    return None


def _write_first(folder: Path, files: Mapping[str, str]) -> None:
    from ...config.gitignore import write_gitignore
    from ...simulate.project import write_files

    kept = dict.fromkeys([_DESIGN_FILE, _WORKBOOK] if "data/geos.csv" in files else []) | dict(files)
    for name, text in kept.items():
        if (folder / name).exists() and (folder / name).read_text("utf-8", "replace") != text:
            raise InputError(
                f"{folder / name} is not the file that the demo starts from, and would be lost. Give `mmm demo` a "
                "new folder."
            )
    try:
        write_files(folder, files)
        write_gitignore(folder)
    except OSError as error:
        raise InputError(
            f"{folder}: the demo cannot be written there ({error.strerror}). Choose another folder."
        ) from error
