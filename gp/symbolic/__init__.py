"""Symbolic regression by genetic programming. `finishing` imports `search`, and both `formula`."""
