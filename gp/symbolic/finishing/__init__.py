"""Post-processing: refit, round, clip and select the formulas of the last population."""
