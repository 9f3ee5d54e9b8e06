"""`mmm readout`."""

import csv
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from ...errors import InputError
from ..console import err, notify

app = typer.Typer()


@app.command()
def readout(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="Daily or weekly sales, with a row for each geo and date.")],
    date: Annotated[str, typer.Option(metavar="COL", help="The column of dates.")],
    geo: Annotated[str, typer.Option(metavar="COL", help="The column of geos.")],
    outcome: Annotated[str, typer.Option(metavar="COL", help="The column of sales.")],
    treated: Annotated[str, typer.Option(metavar="A,B", help="The geos whose spend was changed.")],
    start: Annotated[str, typer.Option(metavar="DATE", help="The first day of the change, as 2025-03-17.")],
    end: Annotated[str, typer.Option(metavar="DATE", help="Its last day.")],
    channel: Annotated[str, typer.Option(help="The channel, or a+b for a joint test.")],
    design: Annotated[Literal["holdout", "heavy-up"], typer.Option(help="Whether they spent less or more.")],
    cost: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of the channel's spend.")
    ] = None,
    spend: Annotated[
        float | None, typer.Option(help="The money between the arms, in place of --cost.")
    ] = None,
    spend_low: Annotated[
        float | None, typer.Option(help="The low arm, as a multiple of usual spend.")
    ] = None,
    spend_high: Annotated[float | None, typer.Option(help="The high arm.")] = None,
    read_until: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day of the cooldown.")
    ] = None,
    method: Annotated[
        Literal["tbr", "synthetic"], typer.Option(help="Time-based regression or a synthetic control.")
    ] = "tbr",
    exclude: Annotated[str, typer.Option(metavar="C,D", help="Geos to keep out of the controls.")] = "",
    history_weeks: Annotated[int, typer.Option(help="The most weeks before the test to learn from.")] = 52,
    recorded: Annotated[
        Literal["usual", "low", "high"] | None,
        typer.Option(help="The arm that the project's spend files show."),
    ] = None,
    id: Annotated[
        str | None, typer.Option(help="The anchor's id; by default the channel and the start.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the test to this .png, .svg or .pdf file.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    date_format: Annotated[
        str | None, typer.Option(help="Such as %d/%m/%Y, where dates are ambiguous.")
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(help="The decimal mark, where numbers are ambiguous.")
    ] = None,
    week_label: Annotated[
        Literal["start", "end"] | None, typer.Option(help="The day that a weekly date names.")
    ] = None,
    period: Annotated[
        Literal["day", "week"] | None, typer.Option(help="What a row covers, where the dates have gaps.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="The file's encoding, such as shift_jis.")] = None,
    split_by: Annotated[
        str | None, typer.Option(metavar="COL", help="A column of numbers that tells rows apart.")
    ] = None,
    repeats: Annotated[
        Literal["sum", "once"] | None, typer.Option(help="How rows count that nothing tells apart.")
    ] = None,
    total_rows: Annotated[
        Literal["drop", "keep"] | None, typer.Option(help="For rows that look like totals but do not add up.")
    ] = None,
) -> None:
    """Analyse a geo test, and print its row of the anchors table as CSV."""
    from pydantic import ValidationError

    from ...config.experiments import GeoTest
    from ...experiments import read_geo_sales, read_test
    from ...ledger import rows_as_csv

    options = {name: value for name, value in context.params.items() if name != "plot" and value is not None}
    options["id"] = id or f"{channel.replace('+', '_')}_{start.replace('-', '_')}"
    for name in ("treated", "exclude"):
        options[name] = listed_names(options[name])
    try:
        test = GeoTest.model_validate(options)
    except ValidationError as error:
        raise InputError(*(_option_problem(each["loc"], each["msg"]) for each in error.errors())) from error
    result = read_test(read_geo_sales(Path(), test), test)
    if plot:
        from ...experiments.plot import plot_readout

        plot_readout(result, plot)
    err.print(f"Incremental {outcome}: {result.lift:,.2f} ± {result.lift_se:,.2f}")
    notify([*result.notices, *(check.detail for check in result.checks if check.status != "pass")])
    for check in result.checks:
        if check.status == "pass":
            err.print(check.detail)
    sys.stdout.buffer.write(rows_as_csv([result.fields]).encode())


def listed_names(text: str) -> list[str]:
    """As a CSV line, so that a name with a comma can be quoted."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip()]


def _option_problem(place: tuple[int | str, ...], message: str) -> str:
    message = message.removeprefix("Value error, ")
    if not place:
        return f"The options disagree: {message}."
    if place[0] in ("start", "end", "read_until"):
        message = "this is not a valid date. Write it as 2025-03-17"
    return f"--{str(place[0]).replace('_', '-')}: {message}."
