"""The assets' results, in .mmm/assets/, each under the fingerprint of what it was made from.

Nothing here is needed to keep a run: its folder under out/runs/ has it all. Call with the project's lock held.
"""

import json
import pickle
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from weakref import WeakKeyDictionary

from ..config import Project, Settings
from ..files import make_folder, remove
from ..operations.triggers import short_hash
from ..runs import StoredRun
from ..runs.checksums import checksum, read_checksums, write_checksums
from ..runs.stored import runs_folder
from .basis import Basis
from .session import Session

if TYPE_CHECKING:
    from ..model import Fit

# The newest, and one for a second Dagster run whose steps alternate with those of the first.
KEPT = 2
_ABOUT, _FIT, _PICKLE = "about.json", "value.nc", "value.pickle"
_SETTINGS = "settings"

_saved: "WeakKeyDictionary[Fit, Path]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Result:
    value: Any
    basis: Basis

    @property
    def fingerprint(self) -> str:
        return short_hash(sorted(self.basis.items()))


def save_fit(fit: "Fit", path: Path) -> None:
    """A run saves each fit here and in its own folder, and a copy is much quicker than writing NetCDF."""
    if fit in _saved and _saved[fit].exists():
        shutil.copyfile(_saved[fit], path)
    else:
        fit.save(path)
        _saved[fit] = path


class Store:
    """Runs of the past have a folder of their own, so that a backfill displaces nothing."""

    def __init__(self, session: Session) -> None:
        self._project, self._refit = session.project, session.draft.id
        self._folder = session.project.state / "assets" / ("past" if session.as_of else "present")

    def save(self, asset: str, result: Result) -> None:
        from ..model import Fit

        folder = self._folder / asset / result.fingerprint
        remove(folder)
        for old in self._entries(asset)[KEPT - 1 :]:
            remove(old)
        make_folder(folder)
        if isinstance(result.value, Fit):
            save_fit(result.value, folder / _FIT)
        else:
            with (folder / _PICKLE).open("wb") as file:
                _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(result.value)
        (folder / _ABOUT).write_text(json.dumps({"refit": self._refit, "basis": result.basis}), "utf-8")
        write_checksums(folder, list(folder.iterdir()))  # Last, so that a write cut short counts as damage.

    def load(self, asset: str) -> Result | None:
        """Return this refit's result, or else the newest. None if that is missing or damaged."""
        entries = self._entries(asset)
        own = [entry for entry in entries if self._is_own(entry)]
        try:
            return self._read((own or entries)[0])
        except Exception:  # A pickle of another release's classes fails with errors of every kind.
            return None

    def _entries(self, asset: str) -> list[Path]:
        """Newest first."""
        return sorted((self._folder / asset).glob("*"), key=lambda path: -path.stat().st_mtime_ns)

    def _is_own(self, entry: Path) -> bool:
        return (entry / _ABOUT).is_file() and self._refit.encode() in (entry / _ABOUT).read_bytes()

    def _read(self, entry: Path) -> Result:
        from ..model import Fit

        file, sums = entry / (_FIT if (entry / _FIT).exists() else _PICKLE), read_checksums(entry)
        if any(checksum(path) != sums.get(path.name) for path in (file, entry / _ABOUT)):
            raise ValueError(f"{entry} is damaged")
        basis = json.loads((entry / _ABOUT).read_bytes())["basis"]
        if file.name == _FIT:
            return Result(Fit.load(file), basis)
        with file.open("rb") as opened:
            return Result(_Unpickler(opened, self._project).load(), basis)


class _Pickler(pickle.Pickler):
    """Writes settings and runs as references: settings hold the webhook's secret, and a run's path can move."""

    def persistent_id(self, part: object) -> str | None:
        if isinstance(part, StoredRun):
            return part.id
        return _SETTINGS if type(part) is Settings else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, project: Project) -> None:
        super().__init__(file)
        self._project = project

    def persistent_load(self, reference: str) -> object:
        project = self._project
        return project.settings if reference == _SETTINGS else StoredRun(runs_folder(project) / reference)
