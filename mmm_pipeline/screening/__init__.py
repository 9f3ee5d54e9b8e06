"""Finds the weekly figures that look like slips. It needs no fit: the gate then weighs what it finds."""

from .context import Context
from .restated import restated_figures
from .screen import screen
from .series import Series
from .suspect import Suspect, listed, mended

__all__ = ["Context", "Series", "Suspect", "listed", "mended", "restated_figures", "screen"]
