"""Synthesize a readable Python function from examples of its inputs and outputs."""
