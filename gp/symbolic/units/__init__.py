"""Physical units: parse them, infer those of constants, and form dimensionless groups."""
