"""Serves the planner until it is told to stop."""

import socket
from collections.abc import Callable

import uvicorn

from ..config import Project
from ..config.portfolio import Portfolio
from .app import build_app


def serve(
    served: Project | Portfolio, host: str, port: int, password: str | None, on_ready: Callable[[], None]
) -> None:
    """`on_ready` is called once the port takes connections."""
    config = uvicorn.Config(
        build_app(served, host, password),
        log_level="warning",
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    with socket.create_server(
        (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
    ) as door:
        on_ready()
        uvicorn.Server(config).run([door])
