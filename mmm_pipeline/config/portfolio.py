"""A folder of projects, which share one Dagster and one MLflow store."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

SETTINGS_FILE = "mmm.yaml"
STATE = ".mmm"

_MARK = f"{STATE}/portfolio.json"


@dataclass(frozen=True)
class Portfolio:
    """Each subfolder that has an mmm.yaml is a member, unless its name starts with a dot."""

    folder: Path

    @classmethod
    def at(cls, folder: str | Path) -> Self | None:
        """None for a project's own folder, and for one that holds no project and never did."""
        found = cls(Path(folder).expanduser().resolve())
        if os.path.lexists(found.folder / SETTINGS_FILE):
            return None
        return found if found.adopted or found.members() else None

    @property
    def home(self) -> Path:
        return self.folder / STATE

    @property
    def adopted(self) -> bool:
        return os.path.lexists(self.folder / _MARK)

    def adopt(self) -> None:
        """From now on its members use its stores, even in a command that names only one of them."""
        if not self.adopted:
            self.home.mkdir(exist_ok=True)
            (self.folder / _MARK).write_text('{"format": 1}\n', encoding="utf-8")

    def members(self) -> list[Path]:
        """By name. A link is not followed, so that a project kept elsewhere goes by the link's name."""
        found = (path.parent for path in self.folder.glob(f"*/{SETTINGS_FILE}"))
        return sorted(folder for folder in found if not folder.name.startswith("."))


def as_member(folder: Path) -> Path | None:
    """A project's path inside the folder of projects that has adopted it."""
    for path in (folder.absolute(), folder.resolve()):
        if not path.name.startswith(".") and Portfolio(path.parent).adopted:
            return path.parent.resolve() / path.name
    return None


def label(folder: Path) -> str:
    """The folder's name as text, which a name in another encoding is not."""
    return os.fsencode(folder.name).decode(errors="backslashreplace")
