"""Viruses: the base class, and the seven that are built in."""

from respvirus.viruses.base import Period, Virus
from respvirus.viruses.seasonal import BUILT_IN, PIV, RSV, RV, AdV, CoV, FluA, FluB

__all__ = ["BUILT_IN", "PIV", "RSV", "RV", "AdV", "CoV", "FluA", "FluB", "Period", "Virus"]
