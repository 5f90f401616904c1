"""Sensitivity analysis: which parameters move the epidemic, and by how much."""
