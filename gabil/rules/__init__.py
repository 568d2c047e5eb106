"""Rule lists, scorecards and their conditions: the data and the prediction logic."""
