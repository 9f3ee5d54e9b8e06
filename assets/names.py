"""What a project's parts are called in Dagster."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import dagster as dg

from mmm_pipeline.config.portfolio import label
from mmm_pipeline.operations.triggers import short_hash

from .declare import Asset

LOCATION = "mmm"
MAIN_REPOSITORY = "__repository__"
# Dagster has no public way to tag a run that has begun, so tags are set with the instance's `add_run_tags`.
PROJECT_TAG = "mmm/project"
REFIT_TAG = "mmm/refit"
DECISION_TAG = "mmm/decision"


@dataclass(frozen=True)
class Names:
    """A project that is served alone has the plain names. One of many has its folder's name in each."""

    folder: str | None = None

    @classmethod
    def of(cls, member: Path | None) -> Self:
        return cls(label(member) if member else None)

    @cached_property
    def prefix(self) -> str | None:
        """In the characters that Dagster takes. No two folders share one, and none depends on the others."""
        if self.folder is None or re.fullmatch(r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*", self.folder):
            return self.folder
        letters = unicodedata.normalize("NFKD", self.folder).encode("ascii", "ignore").decode()
        return f"{'_'.join(re.findall('[A-Za-z0-9]+', letters))[:40]}___{short_hash(self.folder)[:6]}"

    def key(self, *path: str) -> dg.AssetKey:
        """Dagster reads stored keys back by splitting at slashes, so a slash in an id must start a new part."""
        return dg.AssetKey("/".join(filter(None, (self.prefix, *path))).split("/"))

    def key_of(self, asset: Asset) -> dg.AssetKey:
        return self.key(*(asset.path or [asset.name]))

    def own(self, name: str) -> str:
        """For a job, a step and the like, whose names cannot have a hyphen."""
        return f"{name}_{self.prefix.replace('-', '__')}" if self.prefix else name

    def group(self, name: str) -> str:
        """Inside one for the project, since the global graph merges the groups that have one name."""
        return f"{self.prefix.replace('-', '__')}/{name}" if self.prefix else name

    @property
    def job(self) -> str:
        return self.own("refit")

    @property
    def resource(self) -> str:
        return self.own("refit")

    @property
    def io_manager(self) -> str:
        return self.own("refit_results")

    @property
    def repository(self) -> str:
        return self.own("project") if self.prefix else MAIN_REPOSITORY
