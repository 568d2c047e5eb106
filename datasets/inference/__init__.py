"""From a DataFrame or array to typed columns, and the statistical tests on their values."""
