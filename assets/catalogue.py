"""Everything that Dagster loads for a project, or for a folder of them.

Each project of a folder is a repository of its own, built when it is asked for. A run names only its own
repository, so it costs the same among a thousand projects as alone.
"""

from functools import cached_property
from pathlib import Path

import dagster as dg

from mmm_pipeline.config.cluster import on_cluster
from mmm_pipeline.config.portfolio import Portfolio

from .factory import EXECUTOR, project_definitions
from .lab import lab_part
from .lineage import Lineage
from .names import Names
from .overview import overview_definitions

DEFS = "defs"
OVERVIEW = "overview"


class Catalogue:
    def __init__(self, folder: Path) -> None:
        self._folder, self._portfolio = folder, Portfolio.at(folder)
        members = self._portfolio.members() if self._portfolio else []
        self._members = {Names.of(member).repository: member for member in members}
        self._loaded: dict[Path, Lineage] = {}
        self._built: dict[str, dg.RepositoryDefinition] = {}

    def listed(self) -> list[str]:
        """What Dagster's servers find."""
        return [OVERVIEW, *self._members] if self._portfolio else [DEFS]

    def find(self, name: str) -> dg.Definitions | dg.RepositoryDefinition:
        if name == DEFS:
            return self._whole
        if name not in self.listed():
            raise AttributeError(name)
        if name not in self._built:
            self._built[name] = self._shared().get_repository_def() if name == OVERVIEW else self._own(name)
        return self._built[name]

    @cached_property
    def _whole(self) -> dg.Definitions:
        return dg.Definitions.merge(self._shared(), *map(self._project, self._members.values()))

    def _shared(self) -> dg.Definitions:
        if self._portfolio:
            main = overview_definitions(self._portfolio, self._loaded)
        else:
            main = project_definitions(Lineage.of(self._folder.expanduser().resolve(), Names()))
        lab = dg.Definitions(jobs=[lab_part] if on_cluster() else [], executor=EXECUTOR)
        return dg.Definitions.merge(main, lab)

    def _project(self, member: Path) -> dg.Definitions:
        self._loaded[member] = Lineage.of(member, Names.of(member))
        return project_definitions(self._loaded[member], len(self._members))

    def _own(self, name: str) -> dg.RepositoryDefinition:
        own = self._project(self._members[name])
        return dg.create_repository_using_definitions_args(
            name, own.assets, own.schedules, own.sensors, own.jobs, own.resources, own.executor
        )
