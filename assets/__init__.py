"""Dagster wiring: the assets, checks, job, schedule and sensors of a weekly refit."""
