"""From the files and databases that mmm.yaml names to the weekly panel."""

from .measures import LoadedSource
from .readiness import READINESS_CHECKS
from .reading import Reading, combine_sources, read_project, read_source
from .store import raw_views, record_load

__all__ = [
    "READINESS_CHECKS",
    "LoadedSource",
    "Reading",
    "combine_sources",
    "raw_views",
    "read_project",
    "read_source",
    "record_load",
]
