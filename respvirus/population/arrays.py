"""A synthetic population, as read-only arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import networkx as nx
import numpy as np

from respvirus.compute.records import from_columns, to_columns

# All that finding a person's contacts takes, in one read.
LINKS = np.dtype(
    [
        ("first_contact", np.uint32),  # in `contacts`
        ("degree", np.uint16),
        ("position", np.uint8),  # in the household, whose first member is its carer
        ("housemates", np.uint8),
        ("lowest_ig_at_home", np.uint8),  # among the contacts, to bound their susceptibility
        ("lowest_ig_in_group", np.uint8),
        ("youngest_at_home", np.uint8),  # in whole years, for the same purpose
        ("needs_carer", np.uint8),  # a child whose illness can put the carer on leave
        ("spare", np.uint8, 4),  # so that none lies across two cache lines
    ]
)

GROUP = np.dtype(
    [
        ("first_member", np.int32),  # in `members`: the pupils or workers, then the teacher
        ("size", np.int32),  # without the teacher
        ("teachers", np.int32),
        ("setting", np.int32),
        ("institution", np.int32),  # counted within the setting; -1 where it has none
        ("grade", np.int32),  # from 1; 0 without an institution
        ("first_in_lecture", np.int32),  # the block of groups that share lectures, this one among them
        ("groups_in_lecture", np.int32),
    ]
)


@dataclass(frozen=True, eq=False)
class Population:
    """People are numbered household by household, and district by district.

    A group is one class, kindergarten group, college group or workplace. `age` is in whole years on the first
    day. Where people are born during a run, each has a place from the start, with age 0: see `unborn`.
    """

    age: np.ndarray
    male: np.ndarray
    ig: np.ndarray  # in 255ths
    setting: np.ndarray  # position in the city's settings; their number for those who stay at home
    teacher: np.ndarray
    group: np.ndarray  # -1 for none
    links: np.ndarray
    contacts: np.ndarray  # each person's neighbours in the group's graph, then their lecture mates
    groups: np.ndarray
    members: np.ndarray
    by_age: np.ndarray  # everyone, youngest first and the unborn before all
    age_starts: np.ndarray  # in `by_age`
    district_starts: np.ndarray

    def __post_init__(self) -> None:
        for array in self.arrays().values():
            array.flags.writeable = False

    def __len__(self) -> int:
        return self.age.size

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def export_state(self) -> dict[str, Any]:
        return {name: to_columns(array) or array for name, array in self.arrays().items()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        records = {
            "links": from_columns(state["links"], LINKS),
            "groups": from_columns(state["groups"], GROUP),
        }
        return cls(**{**state, **records})

    def __deepcopy__(self, _: object) -> Self:
        return self  # it never changes, so copies of a model share it

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.arrays().values())  # so that its arrays are made read-only again

    @property
    def unborn(self) -> np.ndarray:
        """The places of those who are born during a year."""
        return self.by_age[: self.age_starts[0]]

    @property
    def living(self) -> int:
        """The number of people on the first day."""
        return len(self) - self.unborn.size

    @property
    def household(self) -> np.ndarray:
        """Each person's household, numbered from 0."""
        return np.cumsum(self.links["position"] == 0, dtype=np.int32) - 1

    def aged(self, ages: range) -> np.ndarray:
        """The people whose age in whole years is in this range."""
        return self.by_age[self.age_starts[ages.start] : self.age_starts[ages.stop]]

    def district_of(self, people: np.ndarray) -> np.ndarray:
        """Each one's district, as its position among the city's."""
        return np.searchsorted(self.district_starts, people, side="right") - 1

    def household_of(self, people: Any) -> Any:
        """All who live with these people, themselves included: a range for one person, or else an array."""
        links = self.links[people]
        if np.ndim(links):
            people = np.flatnonzero(people) if np.asarray(people).dtype == bool else np.asarray(people)
            return np.unique(ranges(people - links["position"], links["housemates"] + np.int64(1)))
        first = int(people) - int(links["position"])
        return range(first, first + int(links["housemates"]) + 1)

    def members_of(self, groups: Any) -> np.ndarray:
        """The people of one group or of several: each group's pupils or workers, and then its teacher."""
        rows = self.groups[groups]
        return self.members[ranges(rows["first_member"], rows["size"] + rows["teachers"])]

    def contacts_of(self, people: Any) -> np.ndarray:
        """The neighbours of one person or of several in their groups' graphs, each one's in turn."""
        links = self.links[people]
        return self.contacts[ranges(links["first_contact"], links["degree"])]

    def graph(self, group: int) -> nx.Graph:
        """One group's contact graph, on the people's numbers."""
        graph = nx.empty_graph(self.members_of(group).tolist())
        graph.add_edges_from(
            [
                (person, other)
                for person in graph
                for other in self.contacts_of(person).tolist()
                if other in graph
            ]
        )
        return graph


def ranges(starts: Any, lengths: Any) -> np.ndarray:
    """The numbers of several ranges, end to end."""
    if not np.ndim(starts):
        return np.arange(int(starts), int(starts) + int(lengths))
    lengths = lengths.astype(np.int64)
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
