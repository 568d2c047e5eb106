"""Read a table from a file: locate its rows, keep each cell as text, then infer column types."""
