"""What is done about an epidemic. One definition acts on both engines, through the model's levers."""

from respvirus.interventions.base import Intervention
from respvirus.interventions.catalogue import BUILT_IN
from respvirus.interventions.everyday import (
    BetterIsolation,
    Closure,
    ReducedTransmission,
    RemoteWork,
    Warming,
)
from respvirus.interventions.school_closure import SchoolClosure
from respvirus.interventions.vaccination import Efficacy, Vaccination

__all__ = [
    "BUILT_IN",
    "BetterIsolation",
    "Closure",
    "Efficacy",
    "Intervention",
    "ReducedTransmission",
    "RemoteWork",
    "SchoolClosure",
    "Vaccination",
    "Warming",
]
