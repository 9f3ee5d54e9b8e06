"""Grades models on simulated businesses, where the truth is known."""
