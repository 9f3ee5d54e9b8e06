"""A run's report: one self-contained page, drawn from the run's named tables alone."""
