"""Chooses and designs the next experiment, and reads a finished one into an anchor."""

from .advice import next_experiment_findings
from .declared import READOUT_CHECKS, read_declared_tests, readout_findings
from .geo_sales import read_geo_sales
from .readout import Readout, read_test

__all__ = [
    "READOUT_CHECKS",
    "Readout",
    "next_experiment_findings",
    "read_declared_tests",
    "read_geo_sales",
    "read_test",
    "readout_findings",
]
