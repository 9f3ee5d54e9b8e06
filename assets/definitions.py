"""What Dagster loads: the definitions of the project folder that MMM_PROJECT names, or else of ./demo."""

import os
from pathlib import Path

from .factory import build_definitions

defs = build_definitions(Path(os.environ.get("MMM_PROJECT") or "demo"))
