"""Draws the few contacts that may transmit today, without a draw for each contact.

Each of a carrier's contacts is a candidate with one chance, the `bound`, which no true chance exceeds.
Geometric skips lead from candidate to candidate. Accepting each with true chance ÷ bound is then exact, for
chances up to 1.

The work lies in columns, so that arithmetic runs on vector instructions. A step that drops rows writes a list
of those that it keeps, which takes no branch.
"""

from typing import Any, NamedTuple

import numpy as np

from respvirus.compute.jit import helper, log, prefetch, zero
from respvirus.compute.keys import first_uniform, second_uniform, subkey
from respvirus.engines.fast.community import (
    HIGHEST_BOUND,
    SLOTS,
    Community,
    community_key,
    draw_rank,
    sociability,
)
from respvirus.engines.fast.tables import Rules
from respvirus.engines.fast.today import Today
from respvirus.state.people import PeopleState

BATCH = 256
ROOM = 2 * BATCH + 8  # for the trials that wait, and those of one more batch
PLACES = 3
AT_HOME, IN_GROUP, IN_COMMUNITY = range(PLACES)

# A row for each carrier of a batch.
SWEEP = np.dtype(
    [
        ("shed", np.float64, BATCH),
        ("key", np.uint64, (PLACES, BATCH)),
        ("uniform", np.float64, (PLACES, BATCH)),
        ("chosen", np.uint32, (PLACES, BATCH + 16)),  # those who may have a candidate
        ("sizes", np.int64, PLACES),  # of those lists
    ]
)

# A trial is one carrier's remaining contacts in one place, among which there may be a candidate.
TRIALS = np.dtype(
    [
        ("key", np.uint64, ROOM),
        ("uniform", np.float64, ROOM),  # for the next skip
        ("bound", np.float64, ROOM),
        ("most", np.float64, ROOM),  # the highest chance, for a unit of susceptibility
        ("carrier", np.uint32, ROOM),
        ("passed", np.int64, ROOM),  # how many of the contacts, the candidate among them
        ("contacts", np.int64, ROOM),
        # Each trial's present candidate.
        ("target", np.uint32, ROOM),
        ("target_key", np.uint64, ROOM),
        ("virus", np.uint32, ROOM),
        ("needed", np.float64, ROOM),  # at the highest chance, a susceptibility above this means infection
        ("susceptibility", np.float64, ROOM),
        ("rows", np.uint32, (3, ROOM)),  # those that each stage has kept
        ("waiting", np.int64),
    ]
)


class Scratch(NamedTuple):
    """One thread's working columns, since kernels cannot allocate."""

    sweep: np.ndarray
    trials: np.ndarray  # for each place

    @classmethod
    def new(cls) -> "Scratch":
        return cls(np.zeros(1, SWEEP), np.zeros(PLACES, TRIALS))


@helper
def read_batch(batch: np.ndarray, rules: Rules, today: Today, sweep: np.record) -> None:
    """Each carrier's shedding and random numbers."""
    size = np.uint64(min(batch.size, BATCH))
    for i in range(size):
        prefetch(batch, i + np.uint64(BATCH))
        c = batch[i]
        load = rules.by_age[c.virus, c.age_class].load
        sweep.shed[i], sweep.key[AT_HOME, i] = rules.shedding[np.uint64(c.curve + today.day)] * load, c.person
    for i in range(size):
        key = subkey(today.contact_key, sweep.key[AT_HOME, i])
        sweep.key[AT_HOME, i], sweep.uniform[AT_HOME, i] = key, first_uniform(key)
        sweep.key[IN_GROUP, i], sweep.uniform[IN_GROUP, i] = ~key, second_uniform(key)
    if today.is_mixing:
        for i in range(size):
            key = community_key(sweep.key[AT_HOME, i])
            sweep.key[IN_COMMUNITY, i], sweep.uniform[IN_COMMUNITY, i] = key, first_uniform(key)
    if rules.spreading.size:
        for i in range(size):
            c = batch[i]
            key = subkey(~rules.viruses[c.virus].course_key, c.person + (np.int64(c.infected_on) << 32))
            level = np.uint32(first_uniform(key) * rules.spreading.shape[1])
            sweep.shed[i] *= rules.spreading[c.virus, level]


@helper
def _setting(place: int, c: np.record, today: Today) -> np.uint64:
    """The code of the setting that is this carrier's `place`."""
    return np.uint64(today.home if place == AT_HOME else c.setting if place == IN_GROUP else today.community)


@helper
def _reach(place: int, c: np.record, community: Community, rules: Rules, today: Today) -> tuple[float, Any]:
    """The bound for a unit of shedding, and the number of contacts."""
    bounds = today.bounds[c.virus, _setting(place, c, today)]
    if place == AT_HOME:
        for_age = rules.from_age[c.virus, c.youngest_at_home]
        return bounds[c.lowest_ig_at_home] * for_age, np.int64(c.housemates)
    if place == IN_GROUP:
        return bounds[c.lowest_ig_in_group], np.int64(c.degree)
    return bounds[0] / SLOTS, community.slots[c.virus, c.age_class] * (c.isolated == 0)


@helper
def choose(batch: np.ndarray, community: Community, rules: Rules, today: Today, sweep: np.record) -> None:
    """List the carriers who may have a candidate. For most, their random number rules one out at a glance."""
    at_home = in_group = outside = zero()
    for i in range(np.uint64(batch.size)):
        at_home = _list(np.int64(AT_HOME), at_home, i, batch[i], community, rules, today, sweep)
        in_group = _list(np.int64(IN_GROUP), in_group, i, batch[i], community, rules, today, sweep)
        if today.is_mixing:
            outside = _list(np.int64(IN_COMMUNITY), outside, i, batch[i], community, rules, today, sweep)
    sweep.sizes[AT_HOME], sweep.sizes[IN_GROUP], sweep.sizes[IN_COMMUNITY] = at_home, in_group, outside


@helper
def _list(
    place: int,
    size: int,
    i: int,
    c: np.record,
    community: Community,
    rules: Rules,
    today: Today,
    sweep: np.record,
) -> int:
    bound, contacts = _reach(place, c, community, rules, today)
    is_chosen = sweep.uniform[place, i] < contacts * (sweep.shed[i] * bound)
    sweep.chosen[place, np.uint64(size)] = i
    return size + is_chosen


@helper
def add_trials(
    place: int,
    batch: np.ndarray,
    start: int,
    community: Community,
    rules: Rules,
    today: Today,
    sweep: np.record,
    trials: np.record,
) -> None:
    """Add a trial for each carrier whom `choose` listed for this place."""
    at = np.uint64(place)
    chosen = sweep.sizes[at]
    highest, waiting = HIGHEST_BOUND / SLOTS if place == IN_COMMUNITY else 1.0, np.uint64(trials.waiting)
    for n in range(np.uint64(chosen)):
        i, t = sweep.chosen[at, n], waiting + n
        c = batch[i]
        bound, trials.contacts[t] = _reach(place, c, community, rules, today)
        trials.bound[t] = min(max(sweep.shed[i] * bound, 1e-15), highest)
        trials.most[t] = sweep.shed[i] * today.most[c.virus, _setting(place, c, today)]
        trials.key[t], trials.uniform[t] = sweep.key[at, i], sweep.uniform[at, i]
        trials.carrier[t], trials.passed[t] = start + i, 0
    if place == IN_COMMUNITY and community.sociability.size > 1:
        for n in range(np.uint64(chosen)):
            trials.contacts[waiting + n] *= sociability(community, batch[sweep.chosen[at, n]].person)
    trials.waiting += chosen


@helper
def next_candidates(
    place: int,
    carriers: np.ndarray,
    people: PeopleState,
    contacts: np.ndarray,
    community: Community,
    trials: np.record,
) -> int:
    """Skip to each trial's next candidate. Lists the trials that have one in `rows[0]`, and counts them."""
    waiting, count, rows = np.uint64(min(trials.waiting, ROOM)), zero(), trials.rows[0]
    for t in range(waiting):  # short loops keep more of the processor busy than one long one
        trials.uniform[t] = log(1 - trials.uniform[t])
    for t in range(waiting):
        trials.passed[t] += int(min(trials.uniform[t] / log(1 - trials.bound[t]), 1e15)) + 1
    for t in range(waiting):
        key = trials.target_key[t] = subkey(trials.key[t], trials.passed[t])
        trials.needed[t] = first_uniform(key) * trials.bound[t] / trials.most[t]
        trials.uniform[t] = second_uniform(key)
    for t in range(waiting):
        rows[np.uint64(count)] = t
        count += trials.passed[t] <= trials.contacts[t]
    if place == AT_HOME:
        for t in rows[:count]:
            c, index = carriers[trials.carrier[t]], trials.passed[t] - 1
            target = c.person - c.position + index + (index >= c.position)
            trials.virus[t], trials.target[t] = c.virus, target
            prefetch(people.records, target)
    elif place == IN_GROUP:
        for t in rows[:count]:
            c = carriers[trials.carrier[t]]
            trials.virus[t], trials.target[t] = c.virus, c.first_contact + trials.passed[t] - 1
            prefetch(contacts, trials.target[t])
    else:
        for t in rows[:count]:
            c = carriers[trials.carrier[t]]
            trials.target[t], share = draw_rank(community, c, subkey(trials.target_key[t], 2))
            trials.virus[t], trials.needed[t] = c.virus, trials.needed[t] * share * SLOTS
        for t in rows[:count]:  # in the long loop above, each would wait for the last
            prefetch(community.by_age, trials.target[t])
    if place != AT_HOME:
        listed = contacts if place == IN_GROUP else community.by_age
        for t in rows[:count]:
            trials.target[t] = listed[trials.target[t]]
            prefetch(people.records, trials.target[t])
    return count


@helper
def drop_finished(trials: np.record) -> None:
    """Keep waiting only the trials whose next random number leaves room for another candidate."""
    left, rows = zero(), trials.rows[0]
    for t in range(np.uint64(trials.waiting)):
        rows[np.uint64(left)] = t
        left += trials.uniform[t] < (trials.contacts[t] - trials.passed[t]) * trials.bound[t]
    for n in range(np.uint64(left)):
        t = rows[n]
        trials.key[n], trials.uniform[n], trials.bound[n] = trials.key[t], trials.uniform[t], trials.bound[t]
        trials.most[n], trials.carrier[n] = trials.most[t], trials.carrier[t]
        trials.passed[n], trials.contacts[n] = trials.passed[t], trials.contacts[t]
    trials.waiting = left
