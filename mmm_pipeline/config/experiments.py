"""The `experiments` section."""

from .base import Section


class ExperimentSettings(Section):
    """How the next test is chosen, and the tests that the project reads itself."""
