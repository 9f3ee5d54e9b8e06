"""What Dagster loads: the project, or the folder of projects, that MMM_PROJECT names, or else ./demo.

`defs` holds all its definitions. For a folder of projects Dagster's servers find a repository for each instead.
"""

import os
from pathlib import Path

from .catalogue import Catalogue

_catalogue = Catalogue(Path(os.environ.get("MMM_PROJECT") or "demo"))
__dir__, __getattr__ = _catalogue.listed, _catalogue.find
