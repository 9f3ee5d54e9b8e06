"""The checks that can hold a run. An experiment that merely disagrees with history is not among them."""

from .fits import baseline_check, convergence_check
from .weeks import Published, suspect_findings

__all__ = ["Published", "baseline_check", "convergence_check", "suspect_findings"]
