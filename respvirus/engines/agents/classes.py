"""Which class plays which part, and what the fast engine must refuse."""

from collections.abc import Sequence
from typing import Any

from respvirus.city import HOME, City
from respvirus.config.definitions import blaming, spelled
from respvirus.config.plugins import refuse_misnamed
from respvirus.engines.agents.collectives import (
    Collective,
    College,
    Household,
    Kindergarten,
    School,
    Workplace,
)
from respvirus.engines.agents.person import Person

PERSON = "person"
_BUILT_IN = Household, Kindergarten, School, College, Workplace
_OURS = {base for built_in in (Person, *_BUILT_IN) for base in built_in.__mro__}


def choose_classes(own: Sequence[type], city: City, engine: str) -> dict[str, Any]:
    """The class of people, of households, and of each setting's collectives."""
    chosen: dict[str, Any] = {}
    for cls in own:
        if not (isinstance(cls, type) and issubclass(cls, Person | Household | Collective)):
            raise ValueError(f"{cls!r:.60} is not a subclass of Person, Household or Collective.")
        if issubclass(cls, Collective):
            with blaming(f"{cls.__name__}.setting"):
                if not hasattr(cls, "setting"):
                    raise ValueError("is missing. Name one of the city's settings.")
                part = spelled(cls.setting, city.settings, "setting")
        else:
            part = PERSON if issubclass(cls, Person) else HOME
        if part in chosen:
            raise ValueError(f"{chosen[part].__name__} and {cls.__name__} both stand for '{part}'. Keep one.")
        if engine == "fast" and (names := _overrides(cls)):
            raise ValueError(
                f"the fast engine cannot honour {', '.join(f'{cls.__name__}.{name}' for name in names)}. "
                'Use the Mesa engine: engine = "mesa", or --engine mesa.'
            )
        with blaming(cls.__name__):
            refuse_misnamed(cls, dir(next(base for base in cls.__mro__ if base in _OURS)))
        chosen[part] = cls
    defaults = {
        PERSON: Person,
        **dict.fromkeys(city.settings, Collective),
        **{c.setting: c for c in _BUILT_IN},
    }
    return defaults | chosen


def _overrides(cls: type) -> list[str]:
    """Everything that the user's classes define, since the fast engine builds no agents at all."""
    return [
        name
        for base in cls.__mro__
        if base not in _OURS
        for name, value in vars(base).items()
        if name not in ("setting", "_datasets", "__annotate_func__")
        and (callable(value) or not name.startswith("__"))
    ]
