"""A weekly marketing mix model, calibrated by experiments."""
