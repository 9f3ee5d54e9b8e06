"""mmm.yaml, as frozen and validated settings."""

from .project import Project, Settings, load_project

__all__ = ["Project", "Settings", "load_project"]
