"""A function for each address. It takes a `Visit`, and returns the response."""
