"""The definition of a city."""

from respvirus.city.codes import HOME, IMPORTATION
from respvirus.city.definition import City

__all__ = ["HOME", "IMPORTATION", "City"]
