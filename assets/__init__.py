"""The Dagster definitions of a weekly refit. `data`, `models`, `evidence` and `release` hold the assets."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import dagster as dg


def build_definitions(folder: str | Path, prefix: str | None = None) -> "dg.Definitions":
    """Return the project's assets, job, schedule and sensor, to merge with other definitions.

    They set no executor. A `prefix` goes into every name, for a second project or where a name is taken.
    No sales or spend are read, and the definitions load even if mmm.yaml is bad or missing.
    """
    # Imported here, since `analyze` calls the assets of `models` and `evidence` without Dagster.
    from .factory import project_definitions
    from .lineage import Lineage
    from .names import Names

    return project_definitions(Lineage.of(Path(folder).expanduser().resolve(), Names(prefix)), hosted=False)
