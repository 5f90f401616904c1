"""Graphs, the rules that they must obey, and searches over them for any score."""
