"""The formula model: its features, functions, simplification, printing, storage and exports."""
