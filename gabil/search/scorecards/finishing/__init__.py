"""From the best genome to printable scorecards with round points."""
