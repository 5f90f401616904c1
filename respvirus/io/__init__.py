"""Files in and out. This package holds no epidemic code and loads without Mesa."""

from respvirus.io.errors import InputError, suggest

__all__ = ["InputError", "suggest"]
