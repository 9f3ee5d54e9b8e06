"""The rule for every server that a command starts: beyond loopback, it needs a password."""

import os
from ipaddress import ip_address

from ..errors import InputError

PASSWORD = "MMM_PASSWORD"
USER = "mmm"


def password_for(host: str) -> str | None:
    """Return the password that a server on `host` must ask for, or None if it needs none."""
    password = os.environ.get(PASSWORD, "").strip()
    if not (password or _is_loopback(host)):
        raise InputError(
            f'--host "{host}" lets other machines in, and whoever gets in can run code as you. Set {PASSWORD} '
            "to the password that they must give, or leave --host out and use an SSH tunnel."
        )
    return password or None


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
