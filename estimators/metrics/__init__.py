"""Weighted metrics with their standard errors, computed from a prediction for each row."""
