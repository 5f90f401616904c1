"""Dynamic Bayesian networks learned from time series."""
