"""Everything under `out/`: a folder per run, the record of releases, and the analysts' DuckDB file.

A run is written in a draft folder and appears under `out/runs/` by one rename. `out/latest` is a link that
moves by one rename. Nothing else needs to be atomic, since everything else is derived from those two.
"""

from .draft import Draft
from .lock import project_lock
from .releases import Decision, decisions, publish, published_run, record_decision
from .stored import MODELS, RunRecord, StoredRun, find_run, stored_run, stored_runs

__all__ = [
    "MODELS",
    "Decision",
    "Draft",
    "RunRecord",
    "StoredRun",
    "decisions",
    "find_run",
    "project_lock",
    "publish",
    "published_run",
    "record_decision",
    "stored_run",
    "stored_runs",
]
