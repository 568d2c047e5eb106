"""Utilities for every package: JIT compilation, random draws, hashing, files and validation."""
