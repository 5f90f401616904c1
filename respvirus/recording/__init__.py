"""What a run records from the engines' events: counts, days lost and the line list."""
