"""Reading a finished run's folder."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from ..anchors import Anchor
from ..config import Project, Settings
from ..errors import DamagedFile, InputError, suggest
from .checksums import checksum, read_checksums

if TYPE_CHECKING:
    import pandas as pd

    from ..model import Fit
    from ..panel import Panel
    from ..results import Check, Findings

FORMAT = 1
MODELS = ("naive", "calibrated")
INPUTS = ("anchors.json", "findings.json", "panel.nc", "settings.json")
ANCHORS_JSON = TypeAdapter(tuple[Anchor, ...])
_RUN_ID = "[0-9]" * 8 + "-*"
_REMEDY = "`mmm sync` mends what can be made again, and says what to do about the rest."


class Stored(BaseModel):
    """A record that later releases must be able to read."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT


def read_stored[Kind: Stored](kind: type[Kind], content: bytes, place: str, remedy: str = _REMEDY) -> Kind:
    try:
        if (found := Stored.model_validate_json(content).format) > FORMAT:
            raise InputError(
                f"{place} has format {found}, and this release reads up to {FORMAT}. Upgrade mmm-pipeline."
            )
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise DamagedFile(f"{place} is damaged ({error.errors()[0]['msg']}). {remedy}") from None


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
    """Whatever reads one of its files raises DamagedFile if that is missing or has changed."""

    @cached_property
    def record(self) -> RunRecord:
        path = self.folder / "run.json"
        return read_stored(RunRecord, self.read(path, Path.read_bytes), str(path))

    @cached_property
    def checksums(self) -> dict[str, str]:
        return read_checksums(self.folder)

    def checksum_of(self, path: Path) -> str | None:
        # The record is read for every run of a long history, and its own syntax shows damage.
        return (
            None if path.name == "run.json" else self.checksums.get(path.relative_to(self.folder).as_posix())
        )

    def verify(self, path: Path) -> None:
        if not path.is_file():
            raise DamagedFile(f"{path} is missing. {_REMEDY}")
        if (expected := self.checksum_of(path)) and checksum(path) != expected:
            raise DamagedFile(f"{path} is damaged: it has changed since it was stored. {_REMEDY}")

    def read[Content](self, path: Path, reader: Callable[[Path], Content]) -> Content:
        self.verify(path)
        try:
            return reader(path)
        except (InputError, MemoryError, PermissionError):
            raise
        except Exception as error:  # The readers of Parquet and HDF5 meet damage with errors of every kind.
            if self.checksum_of(path):
                raise
            raise DamagedFile(f"{path} is damaged: it cannot be read. {_REMEDY}") from error

    @property
    def table_names(self) -> list[str]:
        return sorted(path.stem for path in (self.folder / "parquet").glob("*.parquet"))

    def table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        return self.read(self.parquet(name), lambda path: pd.read_parquet(path).drop(columns="run_id"))

    def checks(self) -> list["Check"]:
        from ..results import Check

        return [Check(**row) for row in self.table("checks").to_dict("records")]

    def reasons_to_hold(self) -> list[str]:
        """Return what the failed checks found, the likeliest cause first."""
        return [check.detail for check in self.checks() if check.status == "fail"]

    @property
    def release_command(self) -> str:
        return f'mmm release {shlex.quote(str(self.folder.parents[2]))} --run {self.id} --reason "..."'

    def fit(self, model: str) -> "Fit":
        from ..model import Fit

        return self.read(self.posterior(model), Fit.load)

    def raw_settings(self) -> dict[str, Any]:
        return self._json("settings.json")

    def settings(self) -> Settings:
        return Settings.model_validate(self.raw_settings())

    def anchors(self) -> tuple[Anchor, ...]:
        """The live anchors, exactly as the calibrated model took them."""
        return self.read(
            self.input("anchors.json"), lambda path: ANCHORS_JSON.validate_json(path.read_bytes())
        )

    def input_findings(self) -> "Findings":
        """The tables and checks that came from reading the user's files, before any fit added to them."""
        from ..results import Check, Findings

        index = self._json("findings.json")
        tables = {
            name: self.table(name).reindex(columns=columns) for name, columns in index["tables"].items()
        }
        return Findings(tables, tuple(Check(**check) for check in index["checks"]))

    def panel(self) -> "Panel":
        import xarray as xr

        from ..panel import Panel

        return self.read(
            self.input("panel.nc"), lambda path: Panel.from_dataset(xr.load_dataset(path, engine="h5netcdf"))
        )

    def _json(self, name: str) -> dict[str, Any]:
        return self.read(self.input(name), lambda path: dict(json.loads(path.read_bytes())))


def runs_folder(project: Project) -> Path:
    return project.out / "runs"


def run_folders(project: Project) -> list[StoredRun]:
    """Every folder under out/runs/ that is named like a run, in whatever state."""
    return [StoredRun(folder) for folder in sorted(runs_folder(project).glob(f"{_RUN_ID}/"))]


def stored_run(project: Project, run_id: str | None) -> StoredRun | None:
    """The run with this id, unless its folder has been deleted or its run.json is damaged."""
    if not run_id:
        return None
    run = StoredRun(runs_folder(project) / run_id)
    try:
        return run if run.record else None
    except DamagedFile:
        return None


def stored_runs(project: Project) -> list[StoredRun]:
    """Every finished run, oldest first."""
    runs = (stored_run(project, path.parent.name) for path in runs_folder(project).glob("*/run.json"))
    return sorted(filter(None, runs), key=lambda run: run.record.created)


def find_run(project: Project, name: str) -> StoredRun:
    """The one run whose id starts or ends with `name`."""
    name = Path(name).name
    runs = run_folders(project)
    found = [run for run in runs if run.id.startswith(name) or run.id.endswith(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f'"{name}" fits {len(found)} runs. Give more of the id; `mmm runs` lists them.')
    raise InputError(f'out/runs: there is no run "{name}". {suggest(name, (run.id for run in runs[::-1]))}')
