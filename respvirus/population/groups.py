"""Who goes to which class, kindergarten group, college group or workplace."""

import numpy as np

from respvirus.city import City
from respvirus.city.settings import Institutions
from respvirus.config.distributions import Distribution
from respvirus.population.arrays import GROUP


def form_groups(
    city: City,
    age: np.ndarray,
    position: np.ndarray,
    setting: np.ndarray,
    district_starts: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups, their members, and who is a teacher. Teachers' entries in `setting` change."""
    teacher = np.zeros(age.size, bool)
    all_groups, all_members = [np.zeros(0, GROUP)], [np.zeros(0, np.int32)]
    # Institutions come first, since they take their teachers from the other settings.
    for index, (name, kind) in sorted(
        enumerate(city.settings.items()), key=lambda x: not x[1][1].institutions
    ):
        members = np.flatnonzero(setting == index).astype(np.int32)
        if not members.size:
            continue
        if kind.institutions:
            members, groups = _classes(kind.institutions, members, age, position, district_starts, rng)
        elif kind.group_size:
            rng.shuffle(members)
            groups = _plain_groups(kind.group_size, members.size, rng)
        if kind.teachers:
            source = city.teachers_source(kind.teachers.source)
            staff = np.flatnonzero((setting == source) & (age >= kind.teachers.youngest))
            if staff.size < groups.size:
                raise ValueError(
                    f"settings.{name} needs {groups.size:,} teachers, and only {staff.size:,} people in "
                    f"{kind.teachers.source} are old enough. Make the city larger, or raise its attendance."
                )
            staff = rng.choice(staff, groups.size, replace=False)
            teacher[staff], setting[staff] = True, index
            members = np.insert(members, np.cumsum(groups["size"]), staff)
            groups["teachers"] = 1
        groups["setting"] = index
        groups["first_in_lecture"] += sum(map(len, all_groups))
        all_groups.append(groups)
        all_members.append(members)
    groups = np.concatenate(all_groups)
    headcount = groups["size"] + groups["teachers"]
    groups["first_member"] = np.cumsum(headcount) - headcount
    return groups, np.concatenate(all_members), teacher


def _new_groups(sizes: np.ndarray) -> np.ndarray:
    groups = np.zeros(sizes.size, GROUP)
    groups["size"], groups["institution"] = sizes, -1
    groups["first_in_lecture"], groups["groups_in_lecture"] = np.arange(sizes.size), 1
    return groups


def _plain_groups(size: Distribution, people: int, rng: np.random.Generator) -> np.ndarray:
    """Drawn until everyone has a place; the last takes whoever is left."""
    ends = np.zeros(1, np.int64)
    while ends[-1] < people:
        sizes = np.rint(size.ppf(rng.random(people // 16 + 1))).astype(np.int64)
        ends = np.append(ends, ends[-1] + np.cumsum(sizes))
    return _new_groups(np.diff(np.append(ends[ends < people], people)))


def _classes(
    kind: Institutions,
    pupils: np.ndarray,
    age: np.ndarray,
    position: np.ndarray,
    district_starts: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    if kind.near_home:
        institution = _share_out(np.searchsorted(pupils, district_starts), kind.enrolment)
        eldest = np.searchsorted(pupils, pupils - position[pupils])
        institution = institution[eldest]  # siblings stay together
    else:
        institution = rng.permutation(_share_out(np.array([0, pupils.size]), kind.enrolment))

    grades = len(kind.largest_groups)
    usual = age[pupils].astype(np.int64) - kind.first_grade_age
    grade = rng.integers(np.clip(usual - 1, 0, grades - 1), np.clip(usual + 1, 0, grades - 1), endpoint=True)
    year = institution * grades + grade  # one grade of one institution
    years, enrolled = np.unique(year, return_counts=True)

    largest = np.array(kind.largest_groups)[years % grades]
    count = -(-enrolled // largest)
    of_group = np.repeat(np.arange(years.size), count)
    rank = np.arange(of_group.size) - (np.cumsum(count) - count)[of_group]
    groups = _new_groups(np.minimum(largest[of_group], enrolled[of_group] - rank * largest[of_group]))
    groups["institution"], groups["grade"] = years[of_group] // grades, years[of_group] % grades + 1
    if kind.lectures:
        block = kind.lectures.groups
        full = rank < count[of_group] // block * block
        groups["first_in_lecture"][full] -= rank[full] % block
        groups["groups_in_lecture"][full] = block
    return pupils[np.argsort(year + rng.random(year.size))], groups


def _share_out(district_starts: np.ndarray, enrolment: float) -> np.ndarray:
    """Each pupil's institution. Districts too small to fill one join their neighbours in the table."""
    total, enough = int(district_starts[-1]), 0.75 * enrolment
    borders = [0]
    for start in district_starts.tolist():
        if start - borders[-1] >= enough and total - start >= enough:
            borders.append(start)
    ends = [
        np.linspace(first, last, max(round((last - first) / enrolment), 1) + 1)[1:]
        for first, last in zip(borders, [*borders[1:], total], strict=True)
    ]
    sizes = np.diff(np.rint(np.concatenate(ends)), prepend=0).astype(np.int64)
    return np.repeat(np.arange(sizes.size), sizes)
