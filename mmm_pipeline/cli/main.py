"""The entry point of `mmm`."""

import atexit
import gc
import sys

import typer

from ..errors import InputError
from .commands import (
    anchors,
    check,
    demo,
    design,
    init,
    lab,
    plan,
    planner,
    readout,
    release,
    roas,
    run,
    status,
    ui,
    worker,
)
from .console import err

app = typer.Typer(
    help="A weekly marketing mix model, calibrated by experiments.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    demo,
    init,
    check,
    run,
    ui,
    planner,
    status,
    plan,
    roas,
    anchors,
    design,
    readout,
    lab,
    release,
    worker,
):
    app.add_typer(module.app)


def main() -> None:
    # A channel's name may have letters that the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make many objects and little garbage. Collecting it, then and at exit, costs up to a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except InputError as error:
        err.print(str(error), style="red")
        raise SystemExit(2) from None
