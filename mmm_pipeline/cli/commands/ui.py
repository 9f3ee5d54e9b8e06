"""`mmm ui`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from ..console import Host, ProjectFolder, err

app = typer.Typer()


@app.command()
def ui(
    folder: ProjectFolder = Path(),
    host: Host = "127.0.0.1",
    planner_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 4000, if it is free.")
    ] = None,
    dagster_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 3000, if it is free.")
    ] = None,
    mlflow_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 5000, if it is free.")
    ] = None,
) -> None:
    """Start the planner, Dagster with the weekly schedule, and MLflow. Ctrl-C stops them all."""
    from mmm_assets.anchors import EXPERIMENTS_PAGE
    from mmm_assets.deploy.serve import serve
    from mmm_assets.deploy.servers import ServerStopped

    from ...config import Project
    from ...config.listening import PASSWORD, USER, password_for
    from ..many import open_served
    from ..refit import tell

    def ready(addresses: dict[str, str]) -> None:
        for name, address in addresses.items():
            typer.echo(f"{name}: {address}")
        if isinstance(served, Project):
            err.print(f"Live and pending experiments: {addresses['Dagster']}/{EXPERIMENTS_PAGE}")
        err.print("The schedule and the sensor run while this does. Ctrl-C stops everything.")

    if password_for(host):
        err.print(f'Log in as "{USER}", with the password in {PASSWORD}. For HTTPS, see docs/service.md.')
    served = open_served(folder)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    err.print("Starting the planner, Dagster and MLflow")
    try:
        serve(served, host, (planner_port, dagster_port, mlflow_port), ready, tell)
    except KeyboardInterrupt:
        err.print("Stopped.")
    except ServerStopped as error:
        err.print(str(error), style="red")
        raise typer.Exit(1) from None
