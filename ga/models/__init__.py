"""Search models, which learn a sampling distribution or a linkage structure during a run."""
