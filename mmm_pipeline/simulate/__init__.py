"""Simulated businesses with known truth. They share no maths with the model."""

from .business import Business, simulate
from .worlds import HELD_BACK, WORLDS, World

__all__ = ["HELD_BACK", "WORLDS", "Business", "World", "simulate"]
