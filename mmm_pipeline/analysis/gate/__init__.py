"""The checks that can hold a run. An experiment that merely disagrees with history is not among them."""

from .anchor_scale import anchor_scale_check
from .fits import baseline_check, convergence_check
from .weeks import Published, weeks_findings

__all__ = [
    "Published",
    "anchor_scale_check",
    "baseline_check",
    "convergence_check",
    "weeks_findings",
]
