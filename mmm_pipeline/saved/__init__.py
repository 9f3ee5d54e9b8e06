"""Scenarios that people saved in the planner: their files, and their price under a later fit."""

from .pricing import saved_findings, why_not_priced
from .store import Conflict, Content, Scenario, Store

__all__ = ["Conflict", "Content", "Scenario", "Store", "saved_findings", "why_not_priced"]
