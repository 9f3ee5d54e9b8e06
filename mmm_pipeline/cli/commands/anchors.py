"""`mmm anchors`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from ...errors import InputError, suggest
from ..console import ProjectFolder, err, notify, print_table

if TYPE_CHECKING:
    from ...config import Project
    from ...ledger import Ledger, Row

_LISTED = ["id", "status", "channel", "metric", "estimate", "se", "start", "end", "revision", "reason"]

AsCsv = Annotated[bool, typer.Option("--csv", help="Print every column, as CSV.")]


class _ListByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.commands, "--help")
        return super().parse_args(ctx, args if named else ["list", *args])


app = typer.Typer(
    name="anchors", cls=_ListByDefault, help="List, add and retire anchors, and show their history."
)


def _cell(text: str) -> Any:
    return typer.Option(help=text, show_default=False, rich_help_panel="Columns")


@app.command("list")
def list_anchors(folder: ProjectFolder = Path(), as_csv: AsCsv = False) -> None:
    """Every row of the table, whether it counts, and why not."""
    from ...config import load_project
    from ...ledger import read_rows, rows_table

    project = load_project(folder)
    rows = read_rows(project)
    ledger = _judge(project)(rows)
    table = ledger.table if ledger else rows_table(rows)
    _show(table if as_csv else table[_LISTED], "Anchors", as_csv)


@app.command()
def add(
    context: typer.Context,
    folder: ProjectFolder = Path(),
    file: Annotated[
        str | None, typer.Option("--from", help="A file of rows, such as a readout's; - for standard input.")
    ] = None,
    id: Annotated[str | None, _cell("A unique name.")] = None,
    channel: Annotated[str | None, _cell("A channel, or a+b for a joint test.")] = None,
    metric: Annotated[str | None, _cell("roas, cpa or lift.")] = None,
    estimate: Annotated[str | None, _cell("The result. Sales lost in a holdout are positive.")] = None,
    se: Annotated[str | None, _cell("Its standard error.")] = None,
    confidence: Annotated[str | None, _cell("The level at which it just differs from zero.")] = None,
    start: Annotated[str | None, _cell("The first day of the spend change.")] = None,
    end: Annotated[str | None, _cell("Its last day.")] = None,
    read_until: Annotated[str | None, _cell("The last day of measurement.")] = None,
    spend_low: Annotated[str | None, _cell("The low arm, as a multiple of usual spend.")] = None,
    spend_high: Annotated[str | None, _cell("The high arm.")] = None,
    spend: Annotated[str | None, _cell("The money between the arms.")] = None,
    recorded: Annotated[
        str | None, _cell("The arm that the spend files show: usual, low, high or both.")
    ] = None,
    geos: Annotated[str | None, _cell("The treated geos, with + between them.")] = None,
    experiment: Annotated[str | None, _cell("The experiment that this is a readout of.")] = None,
    source: Annotated[str | None, _cell("Where the result came from.")] = None,
    other: Annotated[
        list[str] | None, typer.Option("--set", metavar="COLUMN=VALUE", help="Any other column.")
    ] = None,
) -> None:
    """Append an anchor, or the rows of a file. Options fill in or override the file's cells."""
    from ...config import load_project
    from ...ledger import add_rows, incoming_rows

    project = load_project(folder)
    typed = {
        name: value
        for name, value in context.params.items()
        if value is not None and name not in ("folder", "file", "other")
    }
    for setting in other or ():
        column, equals, typed[column] = setting.partition("=")
        if not equals:
            raise InputError(f'--set takes COLUMN=VALUE, as in --set owner=growth, not "{setting}".')
    is_piped = file == "-" or (file is None and "estimate" not in typed and not sys.stdin.isatty())
    try:
        content = (sys.stdin.buffer.read() or None) if is_piped else Path(file).read_bytes() if file else None
    except OSError as error:
        raise InputError(f"{file}: the file cannot be opened ({error.strerror}). Check its path.") from error
    rows = incoming_rows(content, "standard input" if is_piped else str(file), typed)
    notify(add_rows(project, rows, _judge(project)))
    for row in rows:
        err.print(f'Added "{row.id}", revision {row.revision}.')


@app.command()
def retire(
    id: Annotated[str, typer.Argument(help="The anchor's id.")],
    folder: ProjectFolder = Path(),
    reason: Annotated[str | None, typer.Option(help="Why; it is added to the row's notes.")] = None,
) -> None:
    """Take an anchor out of the model. Its row and its history stay."""
    from ...config import load_project
    from ...ledger import retire_row

    row = retire_row(load_project(folder), id, reason)
    err.print(f'Retired "{row.id}", revision {row.revision}.')
    if "experiment" in row.fields:
        notify([f'Any earlier readout of "{row.text("experiment")}" counts again, unless it is retired too.'])


@app.command()
def history(
    folder: ProjectFolder = Path(),
    id: Annotated[str | None, typer.Option(help="Only this anchor.")] = None,
    as_csv: AsCsv = False,
) -> None:
    """Every revision that a run or a command has seen, oldest first."""
    from ...config import load_project
    from ...ledger import history_table

    table = history_table(load_project(folder))
    if id is not None and id not in set(table["id"]):
        raise InputError(f'There is no history of "{id}". {suggest(id, table["id"])}')
    _show(table if id is None else table[table["id"] == id], "History", as_csv)


def _judge(project: "Project") -> "Callable[[Sequence[Row]], Ledger | None]":
    """Judges rows against the data and reports doubts. Faults in the data do not bar work on the table."""
    from ...ingest import read_project
    from ...ledger import judge, with_readouts

    try:
        panel = read_project(project).panel
        readouts = []
        if project.settings.experiments.tests:
            from ...experiments import read_declared_tests

            readouts = [readout.fields for readout in read_declared_tests(project, panel=panel)]
    except InputError as error:
        notify([f"The anchors were not checked against the data, which cannot be read. {error.problems[0]}"])
        return lambda rows: None

    def judged(rows: "Sequence[Row]") -> "Ledger":
        ledger = judge(project, panel, with_readouts(rows, readouts))
        notify([*ledger.notices, *(check.detail for check in ledger.checks if check.status != "pass")])
        return ledger

    return judged


def _show(table: Any, title: str, as_csv: bool) -> None:
    from ...export import csv_text

    if as_csv:
        sys.stdout.buffer.write(csv_text(table).encode())
    else:
        days = {name: table[name].dt.date for name in table.select_dtypes("datetime")}
        print_table(table.assign(**days), title)
