"""Whether work goes to a cluster. Its addresses hold passwords, so they come from the environment alone."""

import os
from urllib.parse import parse_qsl, urlencode

from ..errors import InputError
from .secrets import Address

BROKER = "MMM_BROKER_URL"
POSTGRES = "MMM_POSTGRES_URL"
DAGSTER = "MMM_DAGSTER_URL"

_NEEDED = {
    BROKER: (("redis://", "rediss://"), "rediss://:PASSWORD@HOST:6379/0"),
    # SQLAlchemy's default driver is another than the one that Dagster's storage is written for.
    POSTGRES: (("postgresql+psycopg2://",), "postgresql+psycopg2://USER:PASSWORD@HOST/dagster"),
    "MLFLOW_TRACKING_URI": (("http://", "https://"), "https://USER:PASSWORD@HOST:5443"),
    DAGSTER: (("http://", "https://"), "https://USER:PASSWORD@HOST:3443"),
}


def on_cluster() -> bool:
    """True if a broker is named. Raises InputError if the rest is missing, and never shows a value."""
    if not os.environ.get(BROKER):
        return False
    problems = [
        f"A cluster needs {name}, in the form {example}."
        for name, (schemes, example) in _NEEDED.items()
        if not _is_sound(os.environ.get(name, ""), schemes)
    ]
    if problems:
        raise InputError(*problems, f"To work on this machine alone, unset {BROKER}.")
    return True


def _is_sound(url: str, schemes: tuple[str, ...]) -> bool:
    address = Address.parse(url)
    # PostgreSQL's address may also name a socket, or several hosts, in its query.
    return url.startswith(schemes) and (address.names_a_server or ":///" in address.bare)


def broker_url() -> str:
    """Return the broker's address for Celery, which by itself takes any certificate."""
    url = Address.parse(os.environ[BROKER]).with_login
    if not url.startswith("rediss://"):
        return url
    place, _, query = url.partition("?")
    checks = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}
    return f"{place}?{urlencode(dict(parse_qsl(query)) | checks)}"


def default_slots() -> int:
    """How many refits a machine takes at once. Each samples two chains."""
    from joblib import cpu_count  # It knows a container's limit, which os.cpu_count does not.

    return max(cpu_count() // 2, 1)
