"""Estimate and report how well a model does on new rows."""
