"""Writing a run's folder."""

import json
import secrets
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..anchors import Anchor
from ..config import Project, Settings
from ..files import move_into_place, remove
from .checksums import write_checksums
from .stored import ANCHORS_JSON, RunFolder, RunRecord, StoredRun, runs_folder

if TYPE_CHECKING:
    import pandas as pd

    from ..panel import Panel
    from ..results import Findings


@dataclass(frozen=True)
class Draft(RunFolder):
    """A run in progress. No reader looks here, so its files may be written in any order."""

    @classmethod
    def start(cls, project: Project, run_id: str | None = None) -> Self:
        """Call with the project's lock held."""
        draft = cls(_drafts_folder(project) / (run_id or new_run_id()))
        for part in ("parquet", "posteriors", "inputs", "plots"):
            (draft.folder / part).mkdir(parents=True, exist_ok=True)
        return draft

    @classmethod
    def abandoned(cls, project: Project) -> list[Self]:
        """With the project's lock held and no draft started, any draft is what a crash left."""
        return [cls(folder) for folder in sorted(_drafts_folder(project).glob("*"))]

    def write_table(self, name: str, table: "pd.DataFrame") -> None:
        """As CSV for people, and as Parquet for DuckDB."""
        from ..export import write_csv

        write_csv(table, self.folder / f"{name}.csv")
        stored = table.rename(columns={"run_id": "run_id_"})
        stored.insert(0, "run_id", self.id)
        stored.to_parquet(self.parquet(name), index=False)

    def write_inputs(
        self, settings: Settings, panel: "Panel", anchors: tuple[Anchor, ...], read: "Findings"
    ) -> None:
        """All that it takes to fit this run again, whatever becomes of the user's files."""
        index = {
            "tables": {name: list(table) for name, table in read.tables.items()},
            "checks": [asdict(check) for check in read.checks],
        }
        self.input("findings.json").write_text(json.dumps(index, indent=1), encoding="utf-8")
        self.input("settings.json").write_text(settings.model_dump_json(indent=1), encoding="utf-8")
        self.input("anchors.json").write_bytes(anchors_bytes(anchors))
        self.input("panel.nc").write_bytes(panel_bytes(panel))

    def seal(self, project: Project, record: RunRecord) -> StoredRun:
        parts = (path for path in self.folder.rglob("*.*") if path.name != "run.json")
        write_checksums(self.folder, parts)
        (self.folder / "run.json").write_text(record.model_dump_json(indent=1), encoding="utf-8")
        runs_folder(project).mkdir(exist_ok=True)
        move_into_place(self.folder, runs_folder(project) / self.id)
        return StoredRun(runs_folder(project) / self.id)

    def discard(self) -> None:
        remove(self.folder)


def new_run_id(started: datetime | None = None, seed: str | None = None) -> str:
    """Return an id that sorts by time. It ends with the start of `seed`, or else at random."""
    return f"{started or datetime.now(UTC):%Y%m%d-%H%M%S}-{(seed or secrets.token_hex(3))[:6]}"


def anchors_bytes(anchors: tuple[Anchor, ...]) -> bytes:
    return ANCHORS_JSON.dump_json(anchors, indent=1)


def panel_bytes(panel: "Panel") -> bytes:
    # Rendered in memory, because HDF5 can crash the process when the disk fills under it.
    return bytes(panel.to_dataset().to_netcdf(engine="h5netcdf"))


def _drafts_folder(project: Project) -> Path:
    # Inside out/, since a rename cannot cross to another file system.
    return project.out / ".drafts"
