"""Files as agencies publish them. An agency's layout is a format: a short TOML file."""

from respvirus.data.formats import MEASURES
from respvirus.data.labels import ALL
from respvirus.data.source import Source

__all__ = ["ALL", "MEASURES", "Source"]
