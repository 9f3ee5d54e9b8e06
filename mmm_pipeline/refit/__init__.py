"""The work of a refit, as plain functions and frozen values. The Dagster assets call them."""

from .release import Outcome
from .session import Session, open_session

__all__ = ["Outcome", "Session", "open_session"]
