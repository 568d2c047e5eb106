"""Mutation operators, which change each genome independently."""
