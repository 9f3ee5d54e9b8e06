"""The sections that govern unattended refits."""

from .base import Section


class ScheduleSettings(Section):
    """When the weekly refit runs."""


class GateSettings(Section):
    """What holds a run."""


class TrackingSettings(Section):
    """Where runs are logged, and how long posteriors are kept."""
