"""The island model, the cellular model, and parallel workers."""
