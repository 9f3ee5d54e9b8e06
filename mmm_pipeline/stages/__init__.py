"""The steps of a refit, as plain functions. Dagster runs them as assets, and nothing here knows that."""

from .pipeline import STAGES, run_all
from .refit import Outcome, Refit, Stage
from .session import open_refit

__all__ = ["STAGES", "Outcome", "Refit", "Stage", "open_refit", "run_all"]
