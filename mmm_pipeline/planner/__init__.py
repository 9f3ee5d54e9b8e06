"""The web planner: pages over a project's published run. Every figure comes from `planning` or the run."""
