"""The parts of a table that are not data: levels of its header, totals, and its footer."""
