"""The definition of a city."""

from respvirus.city.codes import COMMUNITY, HOME, IMPORTATION
from respvirus.city.definition import City

__all__ = ["COMMUNITY", "HOME", "IMPORTATION", "City"]
