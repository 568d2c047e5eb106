"""Tables that are too large to hold: passes over their blocks, and samples of their rows."""
