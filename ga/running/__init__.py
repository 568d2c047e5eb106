"""Run the loop from generation 0 to a stopping criterion, with caching and re-evaluation."""
