"""Respiratory viruses that circulate together in a city."""
