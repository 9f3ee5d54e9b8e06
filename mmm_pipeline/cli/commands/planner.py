"""`mmm planner`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..console import Host, ProjectFolder, err

app = typer.Typer()


@app.command()
def planner(
    folder: ProjectFolder = Path(),
    host: Host = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 4000, if it is free.")
    ] = None,
) -> None:
    """Serve the planner alone: a web page on which anyone can try, save and compare plans."""
    from ...config import load_project
    from ...config.listening import PASSWORD, PLANNER_PORT, USER, free_port, password_for, url_of
    from ...config.portfolio import Portfolio

    if password := password_for(host):
        err.print(f'Log in as "{USER}", with the password in {PASSWORD}. For HTTPS, see docs/planner.md.')
    served = Portfolio.at(folder) or load_project(folder)

    from ...planner.server import serve

    chosen = free_port(host, port, PLANNER_PORT, "--port")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve(served, host, chosen, password, lambda: typer.echo(f"Planner: {url_of(host, chosen)}"))
    err.print("Stopped.")
