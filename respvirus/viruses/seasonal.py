"""The seven viruses of Vlad, Romanyukha and Sannikova (2023). Their β, γ and r are in defaults.toml."""

import tomllib
from functools import partial
from importlib import resources

from respvirus.config.distributions import Gamma, Length, Normal
from respvirus.viruses.base import Virus

DEFAULTS = tomllib.loads((resources.files("respvirus") / "defaults.toml").read_text("utf-8"))
OF_VIRUSES = ("susceptibility", "temperature", "immunity_days")  # both parameters and constants


def _erlang(mean: float, variance: float, *, low: int, high: int) -> Gamma:
    return Gamma(shape=round(mean**2 / variance), scale=variance / mean, low=low, high=high)


_incubation = partial(_erlang, low=1, high=7)
_illness = partial(_erlang, low=2, high=28)


class SeasonalVirus(Virus):
    """What belongs to these seven. A variant under a new name keeps only the constants that it inherits."""

    def importation_factor(self) -> float:
        if self.importation_share is None and self.name in BUILT_IN:
            return 1 / 7
        return super().importation_factor()

    def immunity_period(self) -> Length:
        if self.name not in BUILT_IN:
            return super().immunity_period()
        if not 30 <= self.immunity_days <= 365:
            raise ValueError(
                f"{self.immunity_days:g} days is outside 30 to 365, the range of the built-in viruses. "
                "Choose a value within it, or make a variant under a new name."
            )
        return Normal(mean=self.immunity_days, sd=0.33 * self.immunity_days, low=30, high=365)


class FluA(SeasonalVirus):
    """Influenza A."""

    incubation = _incubation(1.4, 0.67)
    illness = {"0-15": _illness(8.0, 3.4), "16+": _illness(4.8, 2.04)}
    load = {"0-2": 3.53, "3-15": 2.63, "16+": 1.8}
    symptomatic = {"0-9": 0.38, "10-17": 0.47, "18+": 0.57}


class FluB(SeasonalVirus):
    """Influenza B."""

    incubation = _incubation(0.6, 0.19)
    illness = {"0-15": _illness(6.1, 4.8), "16+": _illness(3.7, 3.0)}
    load = {"0-2": 3.53, "3-15": 2.63, "16+": 1.8}
    symptomatic = {"0-9": 0.38, "10-17": 0.47, "18+": 0.57}


class RV(SeasonalVirus):
    """Rhinovirus."""

    incubation = _incubation(1.9, 1.11)
    illness = {"0-15": _illness(11.4, 7.7), "16+": _illness(10.1, 7.0)}
    load = {"0-2": 3.5, "3-15": 2.6, "16+": 1.8}
    symptomatic = {"0-9": 0.19, "10-17": 0.24, "18+": 0.29}


class RSV(SeasonalVirus):
    """Respiratory syncytial virus."""

    incubation = _incubation(4.4, 1.0)
    illness = {"0-15": _illness(6.7, 2.8), "16+": _illness(6.5, 2.7)}
    load = {"0-2": 6.0, "3-15": 4.5, "16+": 3.0}
    symptomatic = {"0-9": 0.24, "10-17": 0.30, "18+": 0.36}


class AdV(SeasonalVirus):
    """Adenovirus."""

    incubation = _incubation(5.6, 1.3)
    illness = {"0-15": _illness(9.0, 6.3), "16+": _illness(8.0, 5.6)}
    load = {"0-2": 4.1, "3-15": 3.1, "16+": 2.1}
    symptomatic = {"0-9": 0.15, "10-17": 0.19, "18+": 0.23}


class PIV(SeasonalVirus):
    """Parainfluenza."""

    incubation = _incubation(2.6, 0.85)
    illness = {"0-15": _illness(8.0, 3.4), "16+": _illness(7.0, 2.9)}
    load = {"0-2": 4.8, "3-15": 3.6, "16+": 2.4}
    symptomatic = {"0-9": 0.16, "10-17": 0.20, "18+": 0.24}


class CoV(SeasonalVirus):
    """The seasonal coronaviruses."""

    incubation = _incubation(3.2, 0.44)
    illness = {"0-15": _illness(7.5, 5.2), "16+": _illness(6.5, 4.5)}
    load = {"0-2": 4.9, "3-15": 3.7, "16+": 2.5}
    symptomatic = {"0-9": 0.21, "10-17": 0.26, "18+": 0.32}


BUILT_IN: dict[str, type[Virus]] = {virus.name: virus for virus in (FluA, FluB, RV, RSV, AdV, PIV, CoV)}
for _name, _virus in BUILT_IN.items():
    for _constant in OF_VIRUSES:
        setattr(_virus, _constant, DEFAULTS[_constant][_name])
