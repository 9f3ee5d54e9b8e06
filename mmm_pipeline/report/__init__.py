"""A run's report: one self-contained page, drawn from the run's named tables alone."""

from .page import write_report

__all__ = ["write_report"]
