"""Where the tracking store is, and where the two UIs answer."""

import os
import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from ..config.secrets import HIDDEN, Address, without_login
from ..errors import InputError
from ..files import write_text

TRACKING_URI = "MLFLOW_TRACKING_URI"
# No usage reports, and no fetching of MLflow's price list for language models.
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


def chosen_tracking_uri() -> str | None:
    """The store that the user chose in place of the project's own. A server's comes without its login."""
    address = _chosen()
    uri = (address.bare if _is_server(address) else address.with_login) or None
    # A relative path would name another file in the servers, which run in another folder.
    return uri and re.sub(r"^sqlite:///(?!/)", lambda _: f"{sqlite_uri(Path.cwd())}/", uri)


def server_login() -> dict[str, str]:
    """The login in a server's address, as the variables in which MLflow takes it without ever showing it."""
    address = _chosen()
    if not (_is_server(address) and address.password):
        return {}
    return {"MLFLOW_TRACKING_USERNAME": address.user, "MLFLOW_TRACKING_PASSWORD": address.password}


def _chosen() -> Address:
    typed = os.environ.get(TRACKING_URI, "").strip()
    # MLflow would take it for a path, and name a folder after the password.
    no_scheme = re.match(r"[^/].*:.*@", typed) and not re.match(r"[\w+]+://|file:/", typed)
    address = Address.parse(typed)
    if no_scheme or (_is_server(address) and not address.names_a_server):
        raise InputError(f"{TRACKING_URI} is mistyped. Write it as https://USER:PASSWORD@HOST:PORT.")
    return address


def _is_server(address: Address) -> bool:
    return address.bare.lower().startswith(("http://", "https://"))


def tracking_uri(state: Path) -> str:
    return chosen_tracking_uri() or sqlite_uri(state / "mlflow.db")


def tracking_server() -> str | None:
    """The address of the user's own tracking server, if runs go to one."""
    address = Address.parse(os.environ.get(TRACKING_URI, ""))
    if not _is_server(address):
        return None
    return without_login(address.bare).rstrip("/") if address.names_a_server else f"http://{HIDDEN}"


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")


def artifact_root(state: Path) -> str:
    return (state / "mlflow-artifacts").as_uri()


class Addresses(BaseModel):
    """Where `mmm ui` last served. The links between Dagster and MLflow point there."""

    dagster: str = "http://127.0.0.1:3000"
    mlflow: str = "http://127.0.0.1:5000"

    @classmethod
    def load(cls, state: Path) -> Self:
        try:
            return cls.model_validate_json((state / "addresses.json").read_bytes())
        except (FileNotFoundError, ValidationError):  # The next `mmm ui` writes it again.
            return cls()

    def save(self, state: Path) -> None:
        write_text(state / "addresses.json", self.model_dump_json())

    def dagster_run(self, run_id: str) -> str:
        return f"{self.dagster}/runs/{run_id}"

    def mlflow_page(self, path: str) -> str:
        return f"{tracking_server() or self.mlflow}/#/{path}"
