"""Starts Dagster's webserver and daemon and MLflow's server for a project, and stops them all together."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import requests
import yaml
from filelock import FileLock, Timeout

from mmm_pipeline.config import Project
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

from .instance import LOCATION, dagster_home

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
    project: Project,
    host: str,
    ports: tuple[int | None, int | None],
    on_ready: Callable[[dict[str, str]], None],
    notify: Callable[[str], None],
) -> None:
    """Serve until interrupted. `ports` are Dagster's and MLflow's; `on_ready` gets each UI's address."""
    remote = tracking_server()
    dagster_port = _free_port(host, ports[0], 3000, "--dagster-port")
    mlflow_port = None if remote else _free_port(host, ports[1], 5000, "--mlflow-port")
    with _only_ui(project), _running() as servers:
        addresses = Addresses(
            dagster=_url(host, dagster_port), mlflow=without_login(remote or _url(host, mlflow_port))
        )
        addresses.save(project.state)
        shown = {"Dagster": addresses.dagster}
        servers.append(_dagster(project, host, dagster_port))
        by_hand.sync(
            project, notify
        )  # Creates MLflow's store, or follows a move, before the server opens it.
        if project.settings.tracking.mlflow:
            shown["MLflow"] = addresses.mlflow
            if mlflow_port:
                servers.append(_mlflow(project, host, mlflow_port))
        for server, path in zip(servers, ("/server_info", "/health"), strict=False):
            server.wait_until_up(path)
        on_ready(shown)
        while True:
            for server in servers:
                server.check()
            time.sleep(1)


def _dagster(project: Project, host: str, port: int) -> Server:
    workspace = project.state / "workspace.yaml"
    location = {"python_module": {"module_name": f"{__package__}.definitions", "location_name": LOCATION}}
    workspace.write_text(yaml.safe_dump({"load_from": [location]}), encoding="utf-8")
    store = {"MLFLOW_TRACKING_URI": chosen} if (chosen := chosen_tracking_uri()) else {}
    command = ["dagster", "dev", "--workspace", str(workspace), "--log-level", "warning"]
    environment = store | {
        "DAGSTER_HOME": str(dagster_home(project)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "MMM_PROJECT": str(project.folder),
        "MMM_DAGSTER_URL": _url(host, port),
    }
    return _start("Dagster", command, host, port, project, environment)


def _mlflow(project: Project, host: str, port: int) -> Server:
    store = [
        "--backend-store-uri",
        tracking_uri(project.state),
        "--default-artifact-root",
        artifact_root(project.state),
    ]
    # These serve MLflow's features for language models, and cost processes and memory.
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    command = ["mlflow", "server", *store, "--no-serve-artifacts", "--workers", "1"]
    return _start("MLflow", command, host, port, project, environment)


def _start(
    name: str, command: list[str], host: str, port: int, project: Project, environment: dict[str, str]
) -> Server:
    log = project.state / f"{name.lower()}-server.log"
    with log.open("wb") as output:
        process = psutil.Popen(
            [sys.executable, "-m", *command, "--host", host, "--port", str(port)],
            # Away from the user's own files, one of which might shadow a module.
            cwd=project.state,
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
def _only_ui(project: Project) -> Iterator[None]:
    """Two daemons would each fire the schedule."""
    project.state.mkdir(exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(project.state / "ui.lock", blocking=False))
        except Timeout:
            running = Addresses.load(project.state).dagster
            raise InputError(
                f"`mmm ui` is already serving this project at {running}. Use it, or stop it first."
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
