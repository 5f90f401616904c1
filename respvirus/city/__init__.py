"""The definition of a city."""

from respvirus.city.definition import HOME, UNKNOWN, City

__all__ = ["HOME", "UNKNOWN", "City"]
