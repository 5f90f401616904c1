"""`Virus`: the constants and plain-Python rules that both engines follow."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from respvirus.config.ages import ByAge, at_age
from respvirus.config.distributions import Gamma, Length, Normal


class Period(NamedTuple):
    """A gamma-distributed number of days, given by its mean and variance."""

    mean: float
    variance: float


class Fixed(dict[str, Any]):
    """A table of constants. Changing one in place would reach every other run, and escape this one."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a virus's table cannot be changed in place. Assign a new one.")

    __setitem__ = __delitem__ = __ior__ = update = pop = popitem = clear = setdefault = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Fixed, (dict(self),)


class Virus:
    """Subclass this, set the constants, and override any rule.

    Rules must depend only on their arguments and on the virus's own attributes, because the fast
    engine calls them ahead of time. Setting an attribute during a run takes effect from the next day.
    """

    name: str  # the class's name unless given

    incubation: ByAge[Period | Length]
    illness: ByAge[Period | Length]
    load: ByAge[float]
    symptomatic: ByAge[float]
    immunity_days: float  # r; math.inf for life

    susceptibility: float = 0.0  # β
    temperature: float = 0.0  # γ
    transmissibility: float = 1.0  # multiplies every contact's chance
    reproduction_number: float | None = None  # R0; if given, it sets the transmissibility
    relative_susceptibility: ByAge[float] = 1.0
    resistance: Length = Normal(mean=6, sd=2, low=1, high=12)
    importation_share: float | None = None  # of the `importation` parameter
    protects_against: Mapping[str, float] = Fixed()  # how much its immunity lowers another virus's risk

    revision = 0  # counts changes, so that a running model notices them

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        for name in Virus.__annotations__.keys() & vars(cls):
            if isinstance(vars(cls)[name], Mapping):
                setattr(cls, name, Fixed(vars(cls)[name]))

    def __init__(self, **constants: Any) -> None:
        for name, value in constants.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, Fixed(value) if isinstance(value, Mapping) else value)
        super().__setattr__("revision", self.revision + 1)

    def __repr__(self) -> str:
        return f"<virus {self.name}>"

    def inherits(self, constant: str) -> str | None:
        """The name of the virus from which this one has a constant, if it does not set its own."""
        owner = next((cls for cls in type(self).__mro__ if constant in vars(cls)), Virus)
        return None if constant in vars(self) else getattr(owner, "name", None)

    def incubation_period(self, age: int) -> Length:
        """Days from infection to illness. Draws are rounded."""
        return _gamma(at_age(self.incubation, age))

    def illness_period(self, age: int) -> Length:
        """Days of illness, with or without symptoms. Draws are rounded."""
        return _gamma(at_age(self.illness, age))

    def resistance_period(self) -> Length:
        """Days after recovery on which no virus can be caught. Draws are rounded down."""
        return _gamma(self.resistance)

    def immunity_period(self) -> Length:
        """Days over which immunity wanes. Draws are rounded down."""
        if self.immunity_days in (0, math.inf):
            return self.immunity_days
        return Normal(mean=self.immunity_days, sd=0.33 * self.immunity_days)

    def symptom_chance(self, age: int) -> float:
        return at_age(self.symptomatic, age)

    def viral_load(self, age: int) -> float:
        return at_age(self.load, age)

    def shedding(self, day: int, incubation: int, illness: int, symptomatic: bool) -> float:
        """For each unit of viral load, on day 1 … incubation + illness of a course."""
        if day <= incubation:
            return ((day - 1) / (incubation - 1) if incubation > 1 else 0.5) / 12
        left = (incubation + illness - day) / (illness - 1) if illness > 1 else 0.5
        return left / 6 if symptomatic else left / 12

    def susceptibility_factor(self, ig: float) -> float:
        """By the exposed person's immunoglobulin, between 0 and 1."""
        return 2 / (1 + math.exp(self.susceptibility * ig))

    def age_factor(self, age: int) -> float:
        """Multiplies the susceptibility factor."""
        return at_age(self.relative_susceptibility, age)

    def immunity_factor(self, elapsed: float) -> float:
        """The risk that immunity leaves. `elapsed` is 0 on its first day and 1 on its last."""
        return elapsed

    def importation_factor(self) -> float:
        """Multiplies the daily chance of exposure to an unknown source."""
        return self.importation_share or 0.0

    def weather_factor(self, scaled_temperature: float) -> float:
        return max(0.0, 1 + self.temperature * scaled_temperature)


def _gamma(period: Period | Length) -> Length:
    return _from_moments(period) if isinstance(period, Period) else period


@lru_cache(maxsize=1024)
def _from_moments(period: Period) -> Length:
    if period.variance == 0:
        return period.mean
    return Gamma(shape=period.mean**2 / period.variance, scale=period.variance / period.mean)
