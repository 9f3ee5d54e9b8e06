"""A file for each saved scenario. A write names the revision that it replaces, so no one's edit is lost."""

import re
import secrets
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..config import Project
from ..errors import InputError
from ..files import make_folder, write_text
from ..locks import locked
from ..runs.stored import Stored, read_stored

FOLDER = "saved_scenarios"
MOST_SCENARIOS = 100
LONGEST_NAME = 80
_ID = re.compile(r"[0-9a-f]{10}")


class Conflict(InputError):
    """Someone else changed or deleted the scenario first."""


class Content(BaseModel, frozen=True):
    """A plan as it was on the screen. `calendar` and `changes` are what `Planning.price` takes."""

    start: date
    end: date
    calendar: dict[str, Any]
    changes: dict[str, Any]
    typed: dict[str, str]
    run_id: str
    forecast: float


class Scenario(Stored):
    id: str
    revision: int
    name: str
    saved_at: datetime
    content: Content


@dataclass(frozen=True)
class Store:
    project: Project

    @property
    def folder(self) -> Path:
        return self.project.folder / FOLDER

    def all(self) -> tuple[list[Scenario], list[str]]:
        """The scenarios, the newest first, and what is wrong with any file that cannot be read."""
        found, problems = [], []
        for path in sorted(self.folder.glob("*.json")):
            try:
                found.append(self.get(path.stem))
            except InputError as error:
                problems.append(str(error))
        return sorted(filter(None, found), key=lambda each: each.saved_at, reverse=True), problems

    def get(self, scenario_id: str) -> Scenario | None:
        if not _ID.fullmatch(scenario_id):
            return None
        place = f"{FOLDER}/{scenario_id}.json"
        try:
            content = self._path(scenario_id).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"{place} cannot be read ({error.strerror}).") from error
        found = read_stored(Scenario, content, place, "Restore it from a backup, or delete it.")
        return found.model_copy(update={"id": scenario_id})

    def save(self, name: str, content: Content, replacing: tuple[str, int] | None = None) -> Scenario:
        """`replacing` is the id and the revision that the person opened. Without it the scenario is new."""
        name = " ".join(name.split())
        if not name or len(name) > LONGEST_NAME:
            raise InputError(f"Give the scenario a name of up to {LONGEST_NAME} characters.")
        with self._lock():
            scenario_id, revision = replacing or (secrets.token_hex(5), 0)
            if replacing:
                self.unchanged(*replacing)
            others = [each for each in self.all()[0] if each.id != scenario_id]
            if any(each.name.casefold() == name.casefold() for each in others):
                raise InputError(f'Another scenario is called "{name}". Choose another name.')
            if len(others) >= MOST_SCENARIOS:
                raise InputError(f"A project keeps up to {MOST_SCENARIOS} scenarios. Delete one first.")
            scenario = Scenario(
                id=scenario_id, revision=revision + 1, name=name, saved_at=datetime.now(UTC), content=content
            )
            write_text(self._path(scenario_id), scenario.model_dump_json())
        return scenario

    def delete(self, scenario_id: str, revision: int) -> None:
        """Its file moves to `deleted/`, from where it can be moved back."""
        with self._lock():
            self.unchanged(scenario_id, revision)
            make_folder(self.folder / "deleted")
            self._path(scenario_id).replace(self.folder / "deleted" / f"{scenario_id}.json")

    def unchanged(self, scenario_id: str, revision: int) -> Scenario:
        """The scenario, if it is still as the person saw it."""
        if (stored := self.get(scenario_id)) is None:
            raise Conflict("Someone deleted this scenario after you opened it.")
        if stored.revision != revision:
            raise Conflict(f'Someone changed "{stored.name}" after you opened it.')
        return stored

    def _path(self, scenario_id: str) -> Path:
        return self.folder / f"{scenario_id}.json"

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self.project.state / "scenarios.lock", "Someone else is saving a scenario.")
