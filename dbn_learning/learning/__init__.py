"""The steps from sequences to a model, and to the tables that describe it."""
