"""`mmm worker`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from ...errors import InputError
from ..console import ProjectFolder

app = typer.Typer()


@app.command()
def worker(
    folder: ProjectFolder = Path(),
    slots: Annotated[
        int | None, typer.Option(min=1, help="How many runs at once. By default, one for two cores.")
    ] = None,
) -> None:
    """Take refits and lab studies from a cluster's queue. Ctrl-C lets those under way finish."""
    from mmm_assets.deploy.instance import dagster_home
    from mmm_assets.deploy.remote import check_shared_locks

    from ...config.cluster import BROKER, default_slots, on_cluster
    from ..forks import REFIT_MODULES
    from ..many import open_served

    if not on_cluster():
        raise InputError(
            f"{BROKER} is not set, so there is no queue. On one machine, `mmm ui` needs no worker."
        )
    served = open_served(folder)
    home = dagster_home(served)
    check_shared_locks(served.home)
    from mmm_assets.cluster import check_broker, work

    check_broker()
    for name in REFIT_MODULES:
        import_module(name)
    work(served.folder, home, slots or default_slots())
