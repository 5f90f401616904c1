"""Fitting the epidemic model to surveillance data."""
