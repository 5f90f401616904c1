"""Finds the module that reports on a kind of result, so that results need not import their reports."""

from functools import cache
from importlib.metadata import entry_points
from types import ModuleType


@cache
def reporter(kind: str) -> ModuleType:
    """The module that a package registers under this name in the `respvirus.reports` entry points."""
    return entry_points(group="respvirus.reports")[kind].load()
