"""Scores and fits of families with numeric members, or with a trend or a season."""
