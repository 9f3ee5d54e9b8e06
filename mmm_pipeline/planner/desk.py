"""What the pages of one project draw on, loaded once for each published run."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from ..planning import Planning, WhatIf
from ..report.blocks import Run
from ..report.support import Support, supports
from ..report.wording import Units
from ..saved import Scenario

_PROJECTS_KEPT = 4
_ANSWERS_KEPT = 200


@dataclass(eq=False)
class Desk:
    planning: Planning
    _kept: LRUCache = field(default_factory=lambda: LRUCache(_ANSWERS_KEPT))
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def units(self) -> Units:
        """Those of today's mmm.yaml, as what-ifs are."""
        return Units(self.planning.project.settings)

    @cached_property
    def published(self) -> Run:
        """As its report has it."""
        run = self.planning.run
        return Run({name: run.table(name) for name in run.table_names}, Units(run.settings()), run.checks())

    @cached_property
    def support(self) -> dict[str, Support]:
        return supports(self.published.tables, self.published.units.settings)

    def priced(self, scenario: Scenario) -> WhatIf:
        """The saved calendar under the published fit."""
        return self.planning.price(scenario.content.calendar, **scenario.content.changes)

    def tables_of(self, scenario: Scenario) -> Run:
        return self.kept(
            (scenario.id, scenario.saved_at), lambda: Run(self.priced(scenario).tables, self.units)
        )

    def kept[T](self, key: Any, make: Callable[[], T]) -> T:
        """Two who ask at once may both make it, which is better than one waiting on all others."""
        with self._lock:
            found = self._kept.get(key)
        if found is None:
            found = make()
            with self._lock:
                self._kept[key] = found
        return found


class Desks:
    """The desks of the projects that were asked for last. A fit is large, and a folder may hold hundreds."""

    def __init__(self) -> None:
        self._desks: LRUCache[Path, Desk] = LRUCache(_PROJECTS_KEPT)
        self._lock = threading.Lock()

    def of(self, folder: Path) -> Desk:
        """Loaded again once another run is published or mmm.yaml has changed."""
        with self._lock:
            if folder not in self._desks or not self._desks[folder].planning.is_current():
                self._desks[folder] = Desk(Planning.load(folder))
            return self._desks[folder]
