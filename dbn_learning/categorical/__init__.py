"""Scores of families whose members are all categorical: tables and logits, from counts."""
