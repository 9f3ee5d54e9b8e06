"""A server as a child process: its port, its log, and its end."""

import os
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread
from typing import IO

import psutil
import requests

from mmm_pipeline.config.secrets import redact

_START_SECONDS = 300
_STOP_SECONDS = 20


class ServerStopped(Exception):
    """A server ended, or never answered, without being told to."""


@dataclass(eq=False)
class Server:
    """It is up once `probe` answers with the status `up_status`."""

    name: str
    command: Sequence[str]
    home: Path
    probe: str
    environment: Mapping[str, str] = field(repr=False)
    up_status: int = 200
    _process: psutil.Popen = field(init=False)
    _copier: Thread = field(init=False)
    _family: set[psutil.Process] = field(default_factory=set)

    @property
    def log(self) -> Path:
        return self.home / f"{self.name.lower()}-server.log"

    def start(self) -> None:
        self._process = psutil.Popen(
            self.command,
            # Away from the user's own files, one of which might shadow a module.
            cwd=self.home,
            env={**os.environ, **self.environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self._copier = Thread(target=_copy_log, args=(self._process.stdout, self.log), daemon=True)
        self._copier.start()

    def check(self) -> None:
        """Also notes its descendants, which can no longer be found once it has died."""
        if self._process.poll() is not None:
            self._copier.join(1)
            last_lines = self.log.read_text("utf-8", "replace").splitlines()[-5:] if self.log.exists() else []
            raise ServerStopped("\n".join([f"{self.name} stopped. The end of {self.log}:", *last_lines]))
        with suppress(psutil.NoSuchProcess):
            self._family = {
                *self._process.children(recursive=True),
                *filter(psutil.Process.is_running, self._family),
            }

    def wait_until_up(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with requests.Session() as session:
            session.trust_env = False  # A proxy cannot reach our loopback.
            while time.monotonic() < deadline:
                self.check()
                with suppress(requests.RequestException):
                    if session.get(self.probe, timeout=5).status_code == self.up_status:
                        return
                time.sleep(0.3)
        raise ServerStopped(f"{self.name} did not answer at {self.probe}. See {self.log}.")

    def ask_to_stop(self) -> psutil.Process:
        with suppress(ServerStopped, psutil.NoSuchProcess):
            self.check()
            self._process.terminate()
        return self._process

    def kill(self) -> None:
        for process in (self._process, *self._family):
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def running() -> Iterator[list[Server]]:
    """A list for the servers that have been started. They all end with the block."""
    servers: list[Server] = []
    try:
        yield servers
    finally:
        try:
            psutil.wait_procs([server.ask_to_stop() for server in servers], _STOP_SECONDS)
        finally:
            for server in servers:
                server.kill()


def _copy_log(output: IO[bytes], log: Path) -> None:
    """A server may quote the address of its database, with the password."""
    with output:
        with suppress(OSError), log.open("w", encoding="utf-8", buffering=1) as file:
            for line in output:
                file.write(redact(line.decode(errors="replace")))
        for _ in output:  # With the disk full, the server must still be able to write.
            pass
