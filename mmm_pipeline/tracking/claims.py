"""Keeps two projects of one folder out of each other's MLflow experiment and registered model."""

import hashlib
import os
from pathlib import Path

from ..config import Project, load_project
from ..config.portfolio import SETTINGS_FILE, label
from ..errors import InputError
from ..files import write_bytes
from ..locks import locked
from .names import safe_name


def claim_name(project: Project) -> None:
    """The first project to run under a name keeps it, until its folder goes or it takes another."""
    if (member := _claimant(project)) is None:
        return
    claim = _claim(project)
    with locked(project.home / "names.lock", "Another project is claiming its name."):
        if problem := name_problem(project):
            raise InputError(problem)
        write_bytes(claim, os.fsencode(member.name))


def name_problem(project: Project) -> str | None:
    member, claim = _claimant(project), _claim(project)
    if member is None or not claim.exists() or not (recorded := claim.read_bytes()):
        return None
    holder = member.with_name(os.fsdecode(recorded))
    if holder == member or not (holder / SETTINGS_FILE).exists():
        return None
    try:
        if _claim(load_project(holder)) != claim:
            return None
    except InputError:
        pass  # A typo in its settings does not cost a project its name.
    return (
        f'mmm.yaml: the name "{project.settings.name}" belongs to the project in "{label(holder)}", and the '
        "two would share one model in MLflow. Set another name, or remove it to use the folder's."
    )


def _claimant(project: Project) -> Path | None:
    """Only a member that logs to MLflow needs a name of its own."""
    return project.member if project.settings.tracking.mlflow else None


def _claim(project: Project) -> Path:
    return project.home / "names" / hashlib.sha256(safe_name(project.settings.name).encode()).hexdigest()
