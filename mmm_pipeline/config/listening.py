"""Where the servers that commands start may listen. Beyond loopback, each needs a password."""

import os
import socket
from ipaddress import ip_address

from ..errors import InputError

PASSWORD = "MMM_PASSWORD"
USER = "mmm"
LOOPBACK = "127.0.0.1"
PLANNER_PORT = 4000


def password_for(host: str) -> str | None:
    """Return the password that a server on `host` must ask for, or None if it needs none."""
    password = os.environ.get(PASSWORD, "").strip()
    if not (password or is_loopback(host)):
        raise InputError(
            f'--host "{host}" lets other machines in, and whoever gets in can act as you. Set {PASSWORD} '
            "to the password that they must give, or leave --host out and use an SSH tunnel."
        )
    return password or None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def free_port(host: str, chosen: int | None, usual: int = 0, option: str = "the port") -> int:
    """The chosen port, or else the usual one, or else any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in (usual, 0) if chosen is None else (chosen,):
        try:
            with socket.create_server((host, port), family=family) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            cause = error.strerror
    raise InputError(f"Cannot listen on {host}, port {chosen or usual}: {cause}. Change --host or {option}.")


def url_of(host: str, port: int) -> str:
    reachable = {"": LOOPBACK, "0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
