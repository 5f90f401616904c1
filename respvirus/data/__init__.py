"""Files as agencies publish them. An agency's layout is a format: a short TOML file."""

from respvirus.data.source import ALL, MEASURES, Source

__all__ = ["ALL", "MEASURES", "Source"]
