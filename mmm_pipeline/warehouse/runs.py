"""Reading a finished run's folder."""

import json
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from ..anchors import Anchor
from ..config import Project, Settings
from ..errors import InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

    from ..panel import Panel
    from ..results import Findings

FORMAT = 1
MODELS = ("naive", "calibrated")
ANCHORS_JSON = TypeAdapter(tuple[Anchor, ...])


class Stored(BaseModel):
    """A record that later releases must be able to read."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT


def read_stored[Kind: Stored](kind: type[Kind], content: bytes, place: str) -> Kind:
    try:
        if (found := Stored.model_validate_json(content).format) > FORMAT:
            raise InputError(
                f"{place} has format {found}, and this release reads up to {FORMAT}. Upgrade mmm-pipeline."
            )
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise InputError(
            f"{place} is damaged ({error.errors()[0]['msg']}). Restore it from a backup."
        ) from None


class RunRecord(Stored):
    """run.json: what a run was made from, and the gate's verdict on it."""

    run_id: str
    created: datetime
    version: str
    as_of: date | None = None
    rebuilds: str | None = None
    compared_with: str | None = None
    dagster_run_id: str | None = None
    first_week: date
    last_week: date
    inputs_fingerprint: str
    ledger_fingerprint: str
    data_fingerprint: str
    anchors_fingerprint: str
    failed_checks: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def known_on(self) -> date:
        """The day whose knowledge the run stands for."""
        return self.as_of or self.created.date()


@dataclass(frozen=True)
class RunFolder:
    """Where each part of a run lies."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    def posterior(self, model: str) -> Path:
        return self.folder / "posteriors" / f"{model}.nc"

    def parquet(self, table: str) -> Path:
        return self.folder / "parquet" / f"{table}.parquet"

    def input(self, name: str) -> Path:
        return self.folder / "inputs" / name


@dataclass(frozen=True)
class StoredRun(RunFolder):
    @cached_property
    def record(self) -> RunRecord:
        path = self.folder / "run.json"
        return read_stored(RunRecord, path.read_bytes(), str(path))

    @property
    def table_names(self) -> list[str]:
        return sorted(path.stem for path in (self.folder / "parquet").glob("*.parquet"))

    def table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_parquet(self.parquet(name)).drop(columns="run_id")

    def raw_settings(self) -> dict[str, Any]:
        return dict(json.loads(self.input("settings.json").read_bytes()))

    def settings(self) -> Settings:
        return Settings.model_validate(self.raw_settings())

    def anchors(self) -> tuple[Anchor, ...]:
        """The live anchors, exactly as the calibrated model took them."""
        return ANCHORS_JSON.validate_json(self.input("anchors.json").read_bytes())

    def input_findings(self) -> "Findings":
        """The tables and checks that came from reading the user's files, before any fit added to them."""
        from ..results import Check, Findings

        index = json.loads(self.input("findings.json").read_bytes())
        tables = {
            name: self.table(name).reindex(columns=columns) for name, columns in index["tables"].items()
        }
        return Findings(tables, tuple(Check(**check) for check in index["checks"]))

    def panel(self) -> "Panel":
        import xarray as xr

        from ..panel import Panel

        return Panel.from_dataset(xr.load_dataset(self.input("panel.nc"), engine="h5netcdf"))


def runs_folder(project: Project) -> Path:
    return project.out / "runs"


def stored_run(project: Project, run_id: str | None) -> StoredRun | None:
    """The run with this id, unless its folder has been deleted."""
    if run_id and (runs_folder(project) / run_id / "run.json").is_file():
        return StoredRun(runs_folder(project) / run_id)
    return None


def stored_runs(project: Project) -> list[StoredRun]:
    """Every finished run, oldest first."""
    runs = (StoredRun(path.parent) for path in runs_folder(project).glob("*/run.json"))
    return sorted(runs, key=lambda run: run.record.created)


def find_run(project: Project, name: str) -> StoredRun:
    """The one run whose id starts or ends with `name`."""
    name = Path(name).name
    runs = stored_runs(project)
    found = [run for run in runs if run.id.startswith(name) or run.id.endswith(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f'"{name}" fits {len(found)} runs. Give more of the id; `mmm runs` lists them.')
    raise InputError(f'out/runs: there is no run "{name}". {suggest(name, (run.id for run in runs[::-1]))}')
