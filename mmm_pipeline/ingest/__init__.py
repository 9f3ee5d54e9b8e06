"""From the files that mmm.yaml names to the weekly panel."""

from .files import source_files
from .readiness import READINESS_CHECKS
from .reading import Reading, read_project
from .store import raw_views, record_load

__all__ = ["READINESS_CHECKS", "Reading", "raw_views", "read_project", "record_load", "source_files"]
