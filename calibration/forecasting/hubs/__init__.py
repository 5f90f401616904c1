"""Forecasts for a hubverse hub (hubverse.io), from its own configuration and target data."""
