"""Puts a scenario beside published evidence. A calibration takes the same evidence as its priors."""
