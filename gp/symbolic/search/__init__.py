"""The evolutionary search for formulas, its objective, and the optimization of constants."""
