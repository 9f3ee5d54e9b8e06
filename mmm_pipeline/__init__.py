"""A weekly marketing mix model, calibrated by experiments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .api import Analysis, analyze
    from .designing import TestDesign, design_test
    from .planning import Planning, WhatIf, what_if

__all__ = ["Analysis", "InputError", "Planning", "TestDesign", "WhatIf", "analyze", "design_test", "what_if"]

# Imported on first use, so that `mmm --help` does not wait for pandas.
_HOMES = {
    **dict.fromkeys(["Analysis", "analyze"], "api"),
    **dict.fromkeys(["TestDesign", "design_test"], "designing"),
    **dict.fromkeys(["Planning", "WhatIf", "what_if"], "planning"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
