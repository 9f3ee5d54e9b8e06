"""Where the tracking store is, and where the two UIs answer."""

import os
import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from ..warehouse.files import write_text

# No usage reports, and no fetching of MLflow's price list for language models.
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


def chosen_tracking_uri() -> str | None:
    """The store that the user chose in place of the project's own."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or None
    # A relative path would name another file in the servers, which run in another folder.
    return uri and re.sub(r"^sqlite:///(?!/)", lambda _: f"{sqlite_uri(Path.cwd())}/", uri)


def tracking_uri(state: Path) -> str:
    return chosen_tracking_uri() or sqlite_uri(state / "mlflow.db")


def tracking_server() -> str | None:
    """The address of the user's own tracking server, if runs go to one."""
    uri = chosen_tracking_uri() or ""
    return uri.rstrip("/") if uri.startswith(("http://", "https://")) else None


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
        path = state / "addresses.json"
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def save(self, state: Path) -> None:
        write_text(state / "addresses.json", self.model_dump_json())

    def dagster_run(self, run_id: str) -> str:
        return f"{self.dagster}/runs/{run_id}"

    def mlflow_page(self, path: str) -> str:
        return f"{without_login(tracking_server() or self.mlflow)}/#/{path}"


def without_login(text: str) -> str:
    """With any user name and password cut from the addresses in it."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
