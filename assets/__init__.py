"""The Dagster definitions of a weekly refit. `data`, `models`, `evidence` and `release` hold the assets."""

from .factory import build_definitions

__all__ = ["build_definitions"]
