"""The parameters that calibration fits: one set of values, or many draws."""

from respvirus.config.bases import OF_VIRUSES
from respvirus.parameters.values import Parameters, is_table

__all__ = ["OF_VIRUSES", "Parameters", "is_table"]
