"""Starts Dagster's webserver and daemon and MLflow's server, and stops them all together."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import requests
import yaml
from filelock import FileLock, Timeout

from mmm_pipeline.config import Project
from mmm_pipeline.config.cluster import DAGSTER, on_cluster
from mmm_pipeline.config.portfolio import Portfolio
from mmm_pipeline.errors import InputError
from mmm_pipeline.stages import by_hand
from mmm_pipeline.tracking import Addresses
from mmm_pipeline.tracking.addresses import (
    QUIET,
    artifact_root,
    chosen_tracking_uri,
    tracking_server,
    tracking_uri,
    without_login,
)
from mmm_pipeline.tracking.store import open_store

from .instance import dagster_home
from .names import LOCATION

UI_LOCK = "ui.lock"
_START_SECONDS = 300
_STOP_SECONDS = 20


class ServerStopped(Exception):
    """A server ended, or never answered, without being told to."""


@dataclass
class Server:
    name: str
    url: str
    process: psutil.Popen
    log: Path
    family: set[psutil.Process] = field(default_factory=set)

    def check(self) -> None:
        """Also notes its descendants, which can no longer be found once it has died."""
        if self.process.poll() is not None:
            last_lines = self.log.read_text("utf-8", "replace").splitlines()[-5:]
            raise ServerStopped("\n".join([f"{self.name} stopped. The end of {self.log}:", *last_lines]))
        with suppress(psutil.NoSuchProcess):
            self.family = {
                *self.process.children(recursive=True),
                *filter(psutil.Process.is_running, self.family),
            }

    def wait_until_up(self, path: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with requests.Session() as session:
            session.trust_env = False  # A proxy cannot reach our loopback.
            while time.monotonic() < deadline:
                self.check()
                with suppress(requests.RequestException):
                    if session.get(self.url + path, timeout=5).ok:
                        return
                time.sleep(0.3)
        raise ServerStopped(f"{self.name} did not answer at {self.url}. See {self.log}.")


def serve(
    served: Project | Portfolio,
    host: str,
    ports: tuple[int | None, int | None],
    on_ready: Callable[[dict[str, str]], None],
    notify: Callable[[str], None],
) -> None:
    """Serve until interrupted. `ports` are Dagster's and MLflow's; `on_ready` gets each UI's address."""
    remote = tracking_server()
    # On a cluster the other hosts look for Dagster at one address, so no other port will do.
    known = os.environ[DAGSTER].rstrip("/") if on_cluster() else None
    chosen = (urlsplit(known).port or 3000) if known and ports[0] is None else ports[0]
    dagster_port = _free_port(host, chosen, 3000, "--dagster-port")
    mlflow_port = None if remote else _free_port(host, ports[1], 5000, "--mlflow-port")
    with _only_ui(served.home), _running() as servers:
        addresses = Addresses(
            dagster=without_login(known or _url(host, dagster_port)),
            mlflow=without_login(remote or _url(host, mlflow_port)),
        )
        addresses.save(served.home)
        shown = {"Dagster": addresses.dagster}
        servers.append(_dagster(served, host, dagster_port))
        # Either creates MLflow's store, or follows a move, before the server opens it.
        if isinstance(served, Project):
            by_hand.sync(served, notify)
        elif not remote:
            open_store(served.home)
        if isinstance(served, Portfolio) or served.settings.tracking.mlflow:
            shown["MLflow"] = addresses.mlflow
            if mlflow_port:
                servers.append(_mlflow(served.home, host, mlflow_port))
        for server, path in zip(servers, ("/server_info", "/health"), strict=False):
            server.wait_until_up(path)
        on_ready(shown)
        while True:
            for server in servers:
                server.check()
            time.sleep(1)


def _dagster(served: Project | Portfolio, host: str, port: int) -> Server:
    workspace = served.home / "workspace.yaml"
    location = {"python_module": {"module_name": f"{__package__}.definitions", "location_name": LOCATION}}
    workspace.write_text(yaml.safe_dump({"load_from": [location]}), encoding="utf-8")
    store = {"MLFLOW_TRACKING_URI": chosen} if (chosen := chosen_tracking_uri()) else {}
    command = ["dagster", "dev", "--workspace", str(workspace), "--log-level", "warning"]
    environment = store | {
        "DAGSTER_HOME": str(dagster_home(served)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "MMM_PROJECT": str(served.folder),
        DAGSTER: _url(host, port),
    }
    return _start("Dagster", command, host, port, served.home, environment)


def _mlflow(home: Path, host: str, port: int) -> Server:
    environment = {
        # Not as an argument, where any user of the machine could read its password.
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(home),
        # These serve MLflow's features for language models, and cost processes and memory.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    command = [
        "mlflow",
        "server",
        "--default-artifact-root",
        artifact_root(home),
        "--no-serve-artifacts",
        "--workers",
        "1",
    ]
    return _start("MLflow", command, host, port, home, environment)


def _start(
    name: str, command: list[str], host: str, port: int, home: Path, environment: dict[str, str]
) -> Server:
    log = home / f"{name.lower()}-server.log"
    with log.open("wb") as output:
        process = psutil.Popen(
            [sys.executable, "-m", *command, "--host", host, "--port", str(port)],
            # Away from the user's own files, one of which might shadow a module.
            cwd=home,
            env={**os.environ, **QUIET, **environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    return Server(name, _url(host, port), process, log)


@contextmanager
def _running() -> Iterator[list[Server]]:
    servers: list[Server] = []
    try:
        yield servers
    finally:
        for server in servers:
            with suppress(ServerStopped, psutil.NoSuchProcess):
                server.check()
                server.process.terminate()
        try:
            psutil.wait_procs([server.process for server in servers], _STOP_SECONDS)
        finally:
            everyone = [member for server in servers for member in (server.process, *server.family)]
            for process in everyone:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@contextmanager
def _only_ui(home: Path) -> Iterator[None]:
    """Two daemons would each fire the schedule."""
    home.mkdir(exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home / UI_LOCK, blocking=False))
        except Timeout:
            running = Addresses.load(home).dagster
            raise InputError(
                f"`mmm ui` is already serving this folder at {running}. Use it, or stop it first."
            ) from None
        yield


def _free_port(host: str, chosen: int | None, usual: int, option: str) -> int:
    """The chosen port, or else the usual one, or else any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in (usual, 0) if chosen is None else (chosen,):
        try:
            with socket.create_server((host, port), family=family) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            cause = error.strerror
    raise InputError(f"Cannot listen on {host}, port {chosen or usual}: {cause}. Change --host or {option}.")


def _url(host: str, port: int | None) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
