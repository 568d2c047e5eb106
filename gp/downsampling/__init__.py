"""Down-sampled lexicase selection."""
