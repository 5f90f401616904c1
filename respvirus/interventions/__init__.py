"""What is done about an epidemic. One definition acts on both engines, through the model's levers."""

from respvirus.interventions.base import Intervention
from respvirus.interventions.catalogue import BUILT_IN
from respvirus.interventions.everyday import (
    BetterIsolation,
    Closure,
    ImportationControl,
    ReducedTransmission,
    RemoteWork,
    Warming,
)
from respvirus.interventions.immunisation import Efficacy
from respvirus.interventions.infants import BirthDose, MaternalVaccination
from respvirus.interventions.responses import ContactTracing, HouseholdQuarantine, Isolation, Treatment
from respvirus.interventions.school_closure import SchoolClosure
from respvirus.interventions.testing import Testing
from respvirus.interventions.triggers import Trigger
from respvirus.interventions.vaccination import Dose, Vaccination

__all__ = [
    "BUILT_IN",
    "BetterIsolation",
    "BirthDose",
    "Closure",
    "ContactTracing",
    "Dose",
    "Efficacy",
    "HouseholdQuarantine",
    "ImportationControl",
    "Intervention",
    "Isolation",
    "MaternalVaccination",
    "ReducedTransmission",
    "RemoteWork",
    "SchoolClosure",
    "Testing",
    "Treatment",
    "Trigger",
    "Vaccination",
    "Warming",
]
