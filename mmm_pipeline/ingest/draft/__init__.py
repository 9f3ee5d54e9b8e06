"""Drafts mmm.yaml. A guess needs both its header and its figures behind it, and is otherwise a question."""

from .start import Started, start_project

__all__ = ["Started", "start_project"]
