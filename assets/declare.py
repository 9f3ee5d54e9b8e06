"""How an asset is declared: once, for any number of projects."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mmm_pipeline.refit import Session
from mmm_pipeline.results import Check


@dataclass(frozen=True, eq=False)
class Asset:
    """A function as an asset. Its parameters name the assets that it reads, and its docstring is shown in the UI.

    reads: the settings and other inputs that it takes from the session, by their names in `refit.basis`.
    after: assets that must succeed first, though it does not read them.
    checks, verdicts: the names of its asset checks, and the function that gives their results.
    stored: False for a value that is quick to work out, and is never taken from an earlier run.
    path, upstream: for a source or a readout, the parts of its key, and the key of someone else's asset above it.
    families: for a parameter that takes all sources or all readouts, the name of the asset for each one.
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
    path: tuple[str, ...] = ()
    upstream: str | None = None
    families: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.compute).parameters)

    @property
    def inputs(self) -> list[str]:
        """The names of the assets whose values it takes."""
        single = [name for name in self.parameters if name != "session" and name not in self.families]
        return [*single, *(name for family in self.families.values() for name in family.values())]

    def call(self, session: Session, values: Mapping[str, Any]) -> Any:
        families = {
            parameter: {key: values[name] for key, name in family.items()}
            for parameter, family in self.families.items()
        }
        known = {"session": session, **values, **families}
        return self.compute(**{name: known[name] for name in self.parameters})


def asset(group: str, **options: Any) -> Callable[[Callable[..., Any]], Asset]:
    """Like `dagster.asset`, whose key, step and resources would be fixed, and so could serve only one project."""
    return lambda compute: Asset(compute, compute.__name__, group, **options)
