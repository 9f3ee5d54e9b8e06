"""Turns any PyMC model into machine code that is kept on disk. Nothing here knows what the model means."""
