"""A folder of projects, which share one Dagster and one MLflow store."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

from ..errors import DamagedFile
from ..files import STATE, write_bytes, write_text
from ..locks import locked

SETTINGS_FILE = "mmm.yaml"

MARK = f"{STATE}/portfolio.json"
_LINK = f"{STATE}/member"


@dataclass(frozen=True)
class Portfolio:
    """Each subfolder that has an mmm.yaml is a member, unless its name starts with a dot."""

    folder: Path

    @classmethod
    def at(cls, folder: str | Path) -> Self | None:
        """None for a project's own folder, and for one that holds no project and never did."""
        found = cls(Path(folder).expanduser().resolve())
        # A project that has lost its mmm.yaml is still one, whatever copies its subfolders hold.
        if (
            os.path.lexists(found.folder / SETTINGS_FILE)
            or (found.folder / "out" / "releases.jsonl").exists()
        ):
            return None
        return found if found.adopted or found.members() else None

    @property
    def home(self) -> Path:
        return self.folder / STATE

    @property
    def adopted(self) -> bool:
        return os.path.lexists(self.folder / MARK)

    @property
    def id(self) -> str:
        """Stays the same when the folder moves."""
        try:
            return str(json.loads((self.folder / MARK).read_bytes())["id"])
        except (ValueError, KeyError, TypeError):
            raise DamagedFile(
                f"{self.folder / MARK} is damaged. Delete it, then run: mmm sync {self.folder}"
            ) from None

    def adopt(self) -> None:
        """From now on its members use its stores, even in a command that names only one of them."""
        with locked(self.home / "portfolio.lock", "Another command is adopting this folder."):
            if not self.adopted:
                write_text(self.folder / MARK, json.dumps({"format": 1, "id": uuid4().hex}))

    def members(self) -> list[Path]:
        """By name. A link is not followed, so that a project kept elsewhere goes by the link's name."""
        found = (path.parent for path in self.folder.glob(f"*/{SETTINGS_FILE}"))
        return sorted(folder for folder in found if not folder.name.startswith("."))


def as_member(folder: Path) -> Path | None:
    """A project's path inside the folder of projects that has adopted it."""
    paths = [folder.absolute(), folder.resolve()]
    if (folder / _LINK).exists():
        paths.append(Path(os.fsdecode((folder / _LINK).read_bytes().replace(b"\0", b""))))
    for path in paths:
        adopted = Portfolio(path.parent).adopted and Portfolio.at(path.parent)
        if adopted and not path.name.startswith(".") and path.resolve() == folder.resolve():
            return path.parent.resolve() / path.name
    return None


def remember_link(member: Path | None) -> None:
    """A project that joined through a link is then a member by its real path too, for as long as the link lasts."""
    if member and member.is_symlink():
        write_bytes(member / _LINK, os.fsencode(member))


def label(folder: Path) -> str:
    """The folder's name as text, which a name in another encoding is not."""
    return os.fsencode(folder.name).decode(errors="backslashreplace")
