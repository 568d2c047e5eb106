"""Save a running search periodically, and resume it."""
