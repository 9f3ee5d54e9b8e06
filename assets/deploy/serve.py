"""Starts the planner, Dagster's webserver and daemon and MLflow's server, and stops them all together."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from filelock import FileLock, Timeout

from mmm_pipeline.config import Project
from mmm_pipeline.config.cluster import DAGSTER, on_cluster
from mmm_pipeline.config.listening import LOOPBACK, PLANNER_PORT, free_port, password_for, url_of
from mmm_pipeline.config.operations import TrackingSettings
from mmm_pipeline.config.portfolio import Portfolio
from mmm_pipeline.config.secrets import without_login
from mmm_pipeline.errors import InputError, Notify
from mmm_pipeline.files import make_folder
from mmm_pipeline.operations import manual
from mmm_pipeline.tracking import Addresses
from mmm_pipeline.tracking.addresses import (
    QUIET,
    TRACKING_URI,
    artifact_root,
    chosen_tracking_uri,
    server_login,
    tracking_server,
    tracking_uri,
)
from mmm_pipeline.tracking.process import LoggingProcess, Request
from mmm_pipeline.tracking.roas_view import runs_page

from ..names import LOCATION
from .front import front
from .instance import dagster_home
from .servers import Server, ServerStopped, running

UI_LOCK = "ui.lock"
_PLANNER_PROBE = "/static/planner.css"
_FIRST_PAUSE_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 900


def serve(
    served: Project | Portfolio,
    host: str,
    ports: tuple[int | None, int | None, int | None],
    on_ready: Callable[[dict[str, str]], None],
    notify: Notify,
) -> None:
    """Serve until interrupted. `ports` are the planner's, Dagster's and MLflow's; `on_ready` gets the addresses."""
    password, home = password_for(host), served.home
    tracked = isinstance(served, Portfolio) or served.settings.tracking.mlflow
    public = _public_ports(host, ports[1:], own_mlflow=tracked and not tracking_server())
    own_host = LOOPBACK if password else host
    own = {name: free_port(LOOPBACK, 0) if password else port for name, port in public.items()}
    with _only_ui(home), ExitStack() as stack:
        vital = [_dagster(served, own_host, own["Dagster"])]
        if on_cluster():
            from ..cluster import check_broker

            check_broker()
        if password:
            vital.append(stack.enter_context(front(home, host, password, {public[n]: own[n] for n in own})))
        mlflow = _mlflow(home, own_host, own["MLflow"]) if "MLflow" in own else None
        planner = _planner(served, host, free_port(host, ports[0], PLANNER_PORT, "--planner-port"), password)
        addresses = _addresses(host, public)
        addresses.save(home)
        started = stack.enter_context(running())
        for server in vital:
            server.start()
            started.append(server)
        _catch_up(served, notify)
        revived = [_Revived(server, notify) for server in (planner, mlflow) if server]
        for each in revived:
            each.start(started)
        for server in vital:
            server.wait_until_up()
        runs = addresses.mlflow_page(runs_page(served if isinstance(served, Project) else None))
        on_ready(
            {"Planner": planner.probe.removesuffix(_PLANNER_PROBE), "Dagster": addresses.dagster}
            | ({"MLflow": runs} if tracked else {})
        )
        _watch(vital, revived)


@dataclass
class _Revived:
    """A server that is started again when it dies, since the schedule does not need it."""

    server: Server
    notify: Notify
    pause: float = _FIRST_PAUSE_SECONDS
    restart_at: float | None = None

    def start(self, started: list[Server]) -> None:
        self.server.start()
        started.append(self.server)
        self._attempt(self.server.wait_until_up)

    def check(self) -> None:
        if self.restart_at is None:
            self._attempt(self.server.check)
        elif time.monotonic() > self.restart_at:
            self.restart_at = None
            self.server.start()

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except ServerStopped as error:
            self.server.kill()
            self.notify(
                f"{error}\nThe schedule goes on. {self.server.name} starts again in {self.pause:g} s."
            )
            self.restart_at = time.monotonic() + self.pause
            self.pause = min(2 * self.pause, _LONGEST_PAUSE_SECONDS)


def _watch(vital: list[Server], revived: list[_Revived]) -> None:
    while True:
        for server in vital:
            server.check()
        for each in revived:
            each.check()
        time.sleep(1)


def _public_ports(host: str, ports: tuple[int | None, int | None], own_mlflow: bool) -> dict[str, int]:
    dagster, mlflow = ports
    if dagster is None and on_cluster():
        # The other hosts look for Dagster at one address, so no other port will do. With https, that is a proxy's.
        known = urlsplit(without_login(os.environ[DAGSTER]))
        dagster = (known.scheme == "http" and known.port) or 3000
    found = {"Dagster": free_port(host, dagster, 3000, "--dagster-port")}
    return found | ({"MLflow": free_port(host, mlflow, 5000, "--mlflow-port")} if own_mlflow else {})


def _addresses(host: str, ports: dict[str, int]) -> Addresses:
    known = without_login(os.environ[DAGSTER]).rstrip("/") if on_cluster() else None
    return Addresses(
        dagster=known or url_of(host, ports["Dagster"]),
        mlflow=tracking_server() or url_of(host, ports.get("MLflow", 5000)),
    )


def _catch_up(served: Project | Portfolio, notify: Notify) -> None:
    """Create, migrate or follow the move of MLflow's store before its server opens it."""
    if isinstance(served, Project):
        try:
            manual.sync(served, notify)
        except InputError as error:  # The UIs and the schedule are of use all the same.
            notify(str(error))
    elif not tracking_server():
        with LoggingProcess(served.home, served.home, TrackingSettings().timeout_seconds, notify) as process:
            if notice := process.ask(Request()).notice:
                notify(notice)


def _planner(served: Project | Portfolio, host: str, port: int, password: str | None) -> Server:
    """It asks for the password itself, so it needs no front."""
    command = _command(host, port, "mmm_pipeline", "planner", str(served.folder))
    return Server(
        "Planner", command, served.home, url_of(host, port) + _PLANNER_PROBE, {}, 401 if password else 200
    )


def _dagster(served: Project | Portfolio, host: str, port: int) -> Server:
    workspace = served.home / "workspace.yaml"
    location = {"python_module": {"module_name": "mmm_assets.definitions", "location_name": LOCATION}}
    workspace.write_text(yaml.safe_dump({"load_from": [location]}), encoding="utf-8")
    store = {TRACKING_URI: chosen, **server_login()} if (chosen := chosen_tracking_uri()) else {}
    environment = store | {
        "DAGSTER_HOME": str(dagster_home(served)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "MMM_PROJECT": str(served.folder),
        DAGSTER: url_of(host, port),
    }
    command = _command(host, port, "dagster", "dev", "--workspace", str(workspace), "--log-level", "warning")
    return Server("Dagster", command, served.home, f"{url_of(host, port)}/server_info", QUIET | environment)


def _mlflow(home: Path, host: str, port: int) -> Server:
    url = url_of(host, port)
    environment = {
        # Not as an argument, where any user of the machine could read its password.
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(home),
        # These serve MLflow's features for language models, and cost processes and memory.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    if names := os.environ.get(
        "MLFLOW_SERVER_ALLOWED_HOSTS"
    ):  # A front asks for the server by its own address.
        environment["MLFLOW_SERVER_ALLOWED_HOSTS"] = f"{names},{urlsplit(url).netloc}"
    options = "--default-artifact-root", artifact_root(home), "--no-serve-artifacts", "--workers", "1"
    command = _command(host, port, "mlflow", "server", *options)
    return Server("MLflow", command, home, f"{url}/health", QUIET | environment)


def _command(host: str, port: int, *words: str) -> list[str]:
    return [sys.executable, "-m", *words, "--host", host, "--port", str(port)]


@contextmanager
def _only_ui(home: Path) -> Iterator[None]:
    """Two daemons would each fire the schedule."""
    make_folder(home)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home / UI_LOCK, blocking=False))
        except Timeout:
            address = Addresses.load(home).dagster
            raise InputError(
                f"`mmm ui` is already serving this folder at {address}. Use it, or stop it first."
            ) from None
        yield
