"""Households, and the age and sex of those who live in them."""

import numpy as np
from scipy import special

from respvirus.city import City
from respvirus.city.tables import Households
from respvirus.compute.jit import kernel
from respvirus.config.ages import AGES

WOMAN = 0
YOUNGEST_MOTHER = 14


def apportion(weights: np.ndarray, total: int, rng: np.random.Generator) -> np.ndarray:
    """Whole numbers that add up to `total`, each right on average and off by less than one."""
    if not total:
        return np.zeros(weights.shape, np.int64)
    running = np.cumsum(weights)
    edges = np.minimum(np.floor(running / running[-1] * total + rng.random()), total).astype(np.int64)
    return np.diff(edges, prepend=0).reshape(weights.shape)


def lay_out(table: Households, people: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Each household's size and number of children, and the number of people in each district."""
    size, children = np.array(table.size, np.uint8), np.array(table.children, np.uint8)
    weight, district = np.array(table.households), np.array(table.district_of_row)
    counts = np.zeros(size.size, np.int64)
    left = people
    # Largest first, so that the smallest households take up what rounding leaves.
    for members in np.unique(size[weight > 0])[::-1].tolist():
        rows = np.flatnonzero(size == members)
        rows = rows[np.argsort(children[rows], kind="stable")]
        share = weight[rows].sum() * members / (weight * size)[size <= members].sum()
        number = min(round(left * share / members), left // members)
        counts[rows] = apportion(weight[rows], number, rng)
        left -= number * members
    rows = np.concatenate(
        [rng.permutation(np.repeat(rows, counts[rows])) for rows in _rows_by_district(district)]
    )
    return size[rows], children[rows], np.bincount(district, counts * size).astype(np.int64)


def _rows_by_district(district: np.ndarray) -> list[np.ndarray]:
    rows = np.argsort(district, kind="stable").astype(np.int32)
    return np.split(rows, np.cumsum(np.bincount(district))[:-1])


def fill(
    city: City, size: np.ndarray, children: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Sex and age of everyone in these households: adults first, the mother before all.

    People are drawn from the pyramid first and then matched to places, so the pyramid holds exactly.
    """
    families, pyramid = city.families, city.people_by_age()
    size, children = size.astype(np.int64), children.astype(np.int64)
    adults, first = size - children, np.cumsum(size) - size
    is_adult = np.arange(AGES) >= families.adult_age
    code = np.full(size.sum(), -1, np.int16)  # sex × AGES + age

    # Each child is mother_older_by ± mother_sd younger than the mother, which also brings siblings close.
    parents = np.flatnonzero(children)
    family = np.repeat(np.arange(parents.size), children[parents])
    firstborn = np.searchsorted(family, np.arange(parents.size))
    places = (first + adults)[parents][family] + np.arange(family.size) - firstborn[family]
    young = rng.permutation(_listed(apportion(pyramid * ~is_adult, family.size, rng)))
    years = young[firstborn] % AGES + rng.random(parents.size)
    middle = rng.normal(years, families.mother_sd)[family]
    low, high = (special.ndtr((end - middle) / families.mother_sd) for end in (0, families.adult_age))
    wanted = middle + families.mother_sd * special.ndtri(rng.uniform(low, high))
    wanted[firstborn] = years
    code[places] = _matched(young, wanted, rng)

    pool = apportion(pyramid * is_adult, int(adults.sum()), rng)
    eldest = np.maximum.reduceat(code[places] % AGES, firstborn)
    wanted = np.maximum(middle[firstborn] - 0.5 + families.mother_older_by, eldest + YOUNGEST_MOTHER)
    code[first[parents]] = _take_near(pool, WOMAN, wanted)

    def add_partners(households: np.ndarray) -> None:
        sex, age = np.divmod(code[first[households]], AGES)
        gap = np.where(sex == WOMAN, 1, -1) * rng.normal(families.man_older_by, families.partner_sd, age.size)
        code[first[households] + 1] = _take_near(pool, 1 - sex, age + gap)

    add_partners(parents[adults[parents] > 1])
    years_adult = np.maximum(np.arange(AGES) - families.adult_age + 1, 1)
    couples = np.flatnonzero((children == 0) & (adults > 1))
    # The youngest adults mostly live with others' families, and the oldest most often alone.
    settled = np.minimum(years_adult / 10, 1) ** 2
    code[first[couples]] = _take_any(pool, couples.size, settled * np.array([[1e-6], [1]]), rng)
    add_partners(couples)
    code[first[size == 1]] = _take_any(pool, int((size == 1).sum()), np.sqrt(years_adult), rng)
    # Whoever is left is a generation from the first adult: a grown child where that can be, or else a parent.
    others = np.flatnonzero(code < 0)
    head = code[first[np.searchsorted(first, others, side="right") - 1]] % AGES
    gap = rng.normal(families.mother_older_by, families.mother_sd, others.size)
    code[others] = _matched(
        _listed(pool), np.where(head - gap >= families.adult_age, head - gap, head + gap), rng
    )
    return code >= AGES, (code % AGES).astype(np.uint8)


def _listed(counts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(counts.size, dtype=np.int16), counts.ravel())


def _matched(people: np.ndarray, wanted_age: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The youngest for the place that wants the youngest, and so on."""
    people, matched = rng.permutation(people), np.empty_like(people)
    matched[np.argsort(wanted_age)] = people[np.argsort(people % AGES, kind="stable")]
    return matched


def _take_any(pool: np.ndarray, number: int, weight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A weighted sample without replacement, removed from the pool."""
    people = _listed(pool)
    waits = rng.exponential(size=people.size) / np.broadcast_to(weight, pool.shape).ravel()[people]
    taken = people[np.argpartition(waits, number - 1)[:number]] if number else people[:0]
    pool -= np.bincount(taken, minlength=pool.size).reshape(pool.shape)
    return rng.permutation(taken)


def _take_near(pool: np.ndarray, sex: int | np.ndarray, age: np.ndarray) -> np.ndarray:
    codes = (np.clip(np.rint(age), 0, AGES - 1) + sex * AGES).astype(np.int16)
    _replace_by_nearest(pool, codes)
    return codes


@kernel
def _replace_by_nearest(pool: np.ndarray, codes: np.ndarray) -> None:
    """Take from the pool the nearest age of the wanted sex, or of the other once none is left."""
    for i in range(codes.size):
        wanted_sex, wanted_age = codes[i] // AGES, codes[i] % AGES
        for attempt in range(4 * AGES):
            sex = wanted_sex ^ (attempt // (2 * AGES))
            step = attempt % (2 * AGES)
            age = wanted_age + ((step + 1) // 2 if (step + i) % 2 else -((step + 1) // 2))
            if 0 <= age < AGES and pool[sex, age] > 0:
                pool[sex, age] -= 1
                codes[i] = sex * AGES + age
                break
