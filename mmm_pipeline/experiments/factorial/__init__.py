"""A geo test of several channels at once: each geo gets a high or a low arm for every channel."""
