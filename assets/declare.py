"""How an asset is declared: once, for any number of projects."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mmm_pipeline.config import Project
from mmm_pipeline.refit import Session
from mmm_pipeline.results import Check


@dataclass(frozen=True, eq=False)
class Asset:
    """A function as an asset. Its parameters name the assets that it reads, and its docstring is shown in the UI.

    It may also take the `project`, or the `session` if it needs earlier runs or writes anything.

    reads: the settings and other inputs that it takes from the project or the session, by their names in `refit.basis`.
    after: assets that must succeed first, though it does not read them.
    checks, verdicts: the names of its asset checks, and the function that gives their results.
    stored: False for a value that is quick to work out, and is never taken from an earlier run.
    bulky: True for a value that costs as much to store as to read again. It is stored only for other processes.
    key, path: for a source, a readout or a challenger, its name in mmm.yaml and the parts of its Dagster key.
    upstream: the key of someone else's asset above it.
    families: for a parameter that takes all sources, readouts or challengers, the name of the asset for each one.
    """

    compute: Callable[..., Any]
    name: str
    group: str
    reads: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    verdicts: Callable[[Session, Any], Iterable[Check]] = lambda session, value: ()
    stored: bool = True
    bulky: bool = False
    key: str = ""
    path: tuple[str, ...] = ()
    upstream: str | None = None
    families: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.compute).parameters)

    @property
    def inputs(self) -> list[str]:
        """The names of the assets whose values it takes."""
        single = [
            name for name in self.parameters if name not in ("project", "key", "session", *self.families)
        ]
        return [*single, *(name for family in self.families.values() for name in family.values())]

    def call(self, project: Project, value_of: Callable[[str], Any]) -> Any:
        """Compute the asset. `value_of` gives each of its inputs by name, and the session if it takes that."""

        def argument(name: str) -> Any:
            if name in self.families:
                return {key: value_of(member) for key, member in self.families[name].items()}
            return {"project": project, "key": self.key}.get(name) or value_of(name)

        return self.compute(*map(argument, self.parameters))


def asset(group: str, **options: Any) -> Callable[[Callable[..., Any]], Asset]:
    """Like `dagster.asset`, whose key, step and resources would be fixed, and so could serve only one project."""
    return lambda compute: Asset(compute, compute.__name__, group, **options)
