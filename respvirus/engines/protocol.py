"""All that the model asks of an engine."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from respvirus.state.conditions import Day
from respvirus.state.events import Events

type Counter = Callable[[int, Events], None]


class Engine(Protocol):
    """Finds transmissions and runs courses of infection. Everything else follows from its events.

    It starts from the model's `PeopleState`, and reads the model's `Levers` each day.
    """

    def start(self, prevalence: np.ndarray) -> list[Events]:
        """Infect people before the first day, with these chances by virus and parameter age group.

        The first day finds each of them on a random day of their course.
        """

    def step(self, day: Day, count: Counter | None = None) -> list[Events]:
        """Simulate one day. Each of the model's threads calls `count` with its number and its events."""

    def courses(self) -> np.ndarray:
        """The infections that are under way on the next day, as `COURSE` records in no particular order."""

    def count_infected(self) -> np.ndarray:
        """Their number, by virus."""

    def is_free(self, people: np.ndarray, day: int) -> np.ndarray:
        """Whether each of these is neither infected nor resistant on that day."""

    def set_people(self, field: str, people: np.ndarray, values: Any) -> None:
        """Change the `age_class`, `free_on` or `home_until` of a few people: one value, or one for each."""

    def write_people(self) -> None:
        """Bring the `PeopleState` up to date, so that code outside the engine may read or change it."""

    def read_people(self, courses: np.ndarray | None, day: int) -> None:
        """Go on from the `PeopleState` and these courses, on the morning of that day. None keeps its own."""

    def update_rules(self) -> None:
        """Follow a change in a virus."""
