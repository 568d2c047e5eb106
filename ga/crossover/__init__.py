"""Crossover operators, which recombine groups of parents into children."""
