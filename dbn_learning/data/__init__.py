"""Tables of observations, read as sequences of variables on an even grid of time."""
