"""Finds a day's exposures without a draw for each contact.

Each of a carrier's contacts is a candidate with one chance, the `bound`, which no true chance exceeds.
Geometric skips lead from candidate to candidate, and each is accepted with true chance ÷ bound. That is
exact, for chances up to 1. The work goes in batches and stages, so that each stage's reads from memory
were begun by the stage before, and few of its branches are hard to predict.
"""

from typing import NamedTuple

import numpy as np

from respvirus.compute.jit import helper, kernel, log, prefetch, zero
from respvirus.compute.keys import Key, first_uniform, second_uniform, subkey
from respvirus.config.ages import MONTHLY
from respvirus.engines.fast.community import SLOTS, Community, draw_rank, sociability
from respvirus.engines.fast.tables import HOURS_STEPS, WANING_STEPS, Hours, Rules
from respvirus.state.confinement import is_confined
from respvirus.state.immunity import immunity_quantile
from respvirus.state.levers import ATTENDANCE, INFECTIOUSNESS, MIXING, SUSCEPTIBILITY
from respvirus.state.people import MOST_COUNTED, NEVER, PeopleState
from respvirus.viruses.periods import FOR_LIFE, draw_days

BATCH = 256
AT_HOME, IN_GROUP, IN_COMMUNITY = range(3)

# One carrier's remaining contacts, in one of those three, that may hold a candidate.
TRIAL = np.dtype(
    [
        ("key", np.uint64),
        ("force", np.float64),
        ("carrier", np.uint32),
        ("next", np.int32),
        ("count", np.int32),
        ("rarity", np.float32),  # 1 ÷ the chance that each is a meeting at all
    ],
    align=True,
)
CANDIDATE = np.dtype(
    [
        ("key", np.uint64),
        ("force", np.float64),
        ("draw", np.float64),
        ("carrier", np.uint32),
        ("target", np.uint32),
    ]
)


class Today(NamedTuple):
    """One day's conditions and random keys, as the kernels read them."""

    day: int
    home: int  # these three are codes of settings
    importation: int
    community: int
    is_mixing: bool  # whether anything transmits in the community
    open: np.ndarray
    skipping: np.ndarray  # by setting
    force: np.ndarray  # by virus and setting
    most: np.ndarray  # by virus and setting: the highest product of duration and modifiers; 0 where closed
    bounds: np.ndarray  # for a unit of shedding, by virus, setting and the contacts' lowest ig
    closed_until: np.ndarray  # by group; empty if none is closed, which saves a read from memory
    confined: np.ndarray  # see Confinement; empty too if unused
    changes_isolation: bool  # whether any modifier does
    factors: np.ndarray
    contact_key: Key
    attendance_key: Key
    course_key: Key


class Scratch(NamedTuple):
    """One thread's working arrays, since kernels cannot allocate."""

    keys: np.ndarray  # these three are for a batch of carriers
    draws: np.ndarray
    chosen: np.ndarray
    trials: np.ndarray
    bounds: np.ndarray
    uniforms: np.ndarray
    skips: np.ndarray
    candidates: np.ndarray


def new_scratch() -> Scratch:
    """Working arrays for one batch of the infected."""
    size = 2 * BATCH + 1
    return Scratch(
        np.empty(BATCH, np.uint64),
        np.empty((2, BATCH)),
        np.empty(size, np.uint32),
        np.empty((3, size), TRIAL),
        np.empty((3, size)),
        np.empty((3, size)),
        np.empty(size),
        np.empty(size, CANDIDATE),
    )


@kernel
def find_exposures(
    carriers: np.ndarray,
    people: PeopleState,
    contacts: np.ndarray,
    community: Community,
    rules: Rules,
    hours: Hours,
    today: Today,
    scratch: Scratch,
    due: np.ndarray,
    exposures: np.ndarray,
) -> tuple[int, int]:
    """Returns how many exposures there are, even if `exposures` cannot hold them, and carriers are `due`."""
    found = dues = at_home = in_group = outside = zero()
    for start in range(0, carriers.size, BATCH):
        stop = min(start + BATCH, carriers.size)
        for i in range(np.uint64(start), np.uint64(stop)):
            prefetch(carriers, i + np.uint64(BATCH))
            due[np.uint64(dues)] = i
            dues += carriers[i].next_event == today.day
        at_home, in_group = _sweep(carriers[start:stop], start, rules, today, scratch, at_home, in_group)
        if today.is_mixing:
            outside = _sweep_community(carriers[start:stop], start, community, rules, today, scratch, outside)
        enough = 1 if stop == carriers.size else BATCH
        while max(at_home, in_group, outside) >= enough:
            where = AT_HOME if at_home >= enough else IN_GROUP if in_group >= enough else IN_COMMUNITY
            waiting = at_home if where == AT_HOME else in_group if where == IN_GROUP else outside
            left, count = _next_candidates(where, waiting, carriers, people, contacts, community, scratch)
            at_home = left if where == AT_HOME else at_home
            in_group = left if where == IN_GROUP else in_group
            outside = left if where == IN_COMMUNITY else outside
            count = _screen(where, count, carriers, people, rules, today, scratch)
            found = _decide(
                where, count, carriers, people, community, hours, today, scratch, exposures, found
            )
    return found, dues


@helper
def _sweep(
    batch: np.ndarray, start: int, rules: Rules, today: Today, scratch: Scratch, at_home: int, in_group: int
) -> tuple[int, int]:
    """Most carriers have no candidate today, so two quick passes find those who may."""
    home, keys, draws, chosen = np.uint64(today.home), scratch.keys, scratch.draws, zero()
    for i in range(np.uint64(batch.size)):
        keys[i] = subkey(today.contact_key, batch[i].person)
        draws[AT_HOME, i], draws[IN_GROUP, i] = first_uniform(keys[i]), second_uniform(keys[i])
    for i in range(np.uint64(batch.size)):
        c = batch[i]
        shed, bounds = _most_shed(c, rules, today), today.bounds[c.virus]
        scratch.chosen[np.uint64(chosen)] = i
        chosen += (
            min(
                draws[AT_HOME, i] - shed * bounds[home, c.lowest_ig_at_home] * c.housemates,
                draws[IN_GROUP, i] - shed * bounds[c.setting, c.lowest_ig_in_group] * c.degree,
            )
            < 0
        )
    for i in scratch.chosen[:chosen]:
        c, key, carrier = batch[i], keys[i], start + i
        shed = _shed(c, rules, today)
        force = shed * today.force[c.virus, home]
        bound = shed * today.bounds[c.virus, home, c.lowest_ig_at_home]
        at_home = _queue(
            scratch, AT_HOME, at_home, carrier, key, force, bound, draws[AT_HOME, i], 0, c.housemates, 1.0
        )
        force = shed * today.force[c.virus, c.setting]
        bound = shed * today.bounds[c.virus, c.setting, c.lowest_ig_in_group]
        in_group = _queue(
            scratch, IN_GROUP, in_group, carrier, ~key, force, bound, draws[IN_GROUP, i], 0, c.degree, 1.0
        )
    return at_home, in_group


@helper
def _sweep_community(
    batch: np.ndarray,
    start: int,
    community: Community,
    rules: Rules,
    today: Today,
    scratch: Scratch,
    length: int,
) -> int:
    """The same two passes, with the keys that `_sweep` left."""
    keys, draws, chosen = scratch.keys, scratch.draws[0], zero()
    for i in range(np.uint64(batch.size)):
        keys[i] = subkey(keys[i], 0)
        draws[i] = first_uniform(keys[i])
    for i in range(np.uint64(batch.size)):
        c = batch[i]
        bound = _most_shed(c, rules, today) * today.bounds[c.virus, today.community, 0]
        scratch.chosen[np.uint64(chosen)] = i
        chosen += (draws[i] < bound * community.draws[c.virus, c.age_class]) & (c.isolated == 0)
    for i in scratch.chosen[:chosen]:
        c = batch[i]
        shed = _shed(c, rules, today)
        rarity = np.float32(
            SLOTS / (community.draws[c.virus, c.age_class] * sociability(community, c.person))
        )
        force = shed * today.force[c.virus, today.community]
        bound = (
            min(shed * today.bounds[c.virus, today.community, 0], community.highest_bound[c.virus]) / rarity
        )
        length = _queue(
            scratch, IN_COMMUNITY, length, start + i, keys[i], force, bound, draws[i], 0, SLOTS, rarity
        )
    return length


@helper
def _most_shed(c: np.record, rules: Rules, today: Today) -> float:
    return rules.shedding[np.uint64(c.curve + today.day)] * rules.by_age[c.virus, c.age_class].highest_load


@helper
def _shed(c: np.record, rules: Rules, today: Today) -> float:
    shed = rules.shedding[np.uint64(c.curve + today.day)] * rules.by_age[c.virus, c.age_class].load
    if rules.spreading.size:
        key = subkey(~rules.viruses[c.virus].course_key, c.person + (np.int64(c.infected_on) << 32))
        shed *= rules.spreading[c.virus, np.uint32(first_uniform(key) * rules.spreading.shape[1])]
    return shed


@helper
def _queue(
    scratch: Scratch,
    where: int,
    length: int,
    carrier: int,
    key: Key,
    force: float,
    bound: float,
    uniform: float,
    first: int,
    count: int,
    rarity: float,
) -> int:
    """Keep a trial unless its number rules out a candidate. Writing first avoids a branch."""
    at = np.uint64(length)
    trial = scratch.trials[where, at]
    trial.key, trial.force, trial.carrier, trial.next, trial.count = key, force, carrier, first, count
    trial.rarity = rarity
    scratch.bounds[where, at], scratch.uniforms[where, at] = bound, uniform
    return length + (uniform < (count - first) * bound)


@helper
def _next_candidates(
    where: int,
    trials: int,
    carriers: np.ndarray,
    people: PeopleState,
    contacts: np.ndarray,
    community: Community,
    scratch: Scratch,
) -> tuple[int, int]:
    """Skip to each trial's next candidate. Returns the numbers of trials left and of candidates."""
    bounds, uniforms, skips = scratch.bounds[where], scratch.uniforms[where], scratch.skips
    for t in range(np.uint64(trials)):
        bounds[t] = min(max(bounds[t], 1e-15), 1.0)
        skips[t] = min(log(1 - uniforms[t]) / log(1 - bounds[t]), 1e6)
    left = count = zero()
    for t in range(np.uint64(trials)):
        trial, bound = scratch.trials[where, t], bounds[t]
        c, index = carriers[trial.carrier], trial.next + int(skips[t])
        key, scale = subkey(trial.key, index + 1), 1.0
        if where == AT_HOME:
            target = c.person - c.position + index + (index >= c.position)
            prefetch(people.records, target)
        elif where == IN_GROUP:
            target = c.first_contact + index
            prefetch(contacts, target)
        else:
            target, share = draw_rank(community, c, subkey(key, 2))
            scale = share * trial.rarity
            prefetch(community.by_age, target)
        candidate = scratch.candidates[np.uint64(count)]
        candidate.key, candidate.force, candidate.draw = (
            key,
            trial.force,
            first_uniform(key) * bound * scale,
        )
        candidate.carrier, candidate.target = trial.carrier, target
        count += index < trial.count
        left = _queue(
            scratch,
            where,
            left,
            trial.carrier,
            trial.key,
            trial.force,
            bound,
            second_uniform(key),
            index + 1,
            trial.count,
            trial.rarity,
        )
    for i in range(np.uint64(0 if where == AT_HOME else count)):
        candidate = scratch.candidates[i]
        candidate.target = (
            contacts[candidate.target] if where == IN_GROUP else community.by_age[candidate.target]
        )
        prefetch(people.records, candidate.target)
    return left, count


@helper
def _screen(
    where: int,
    count: int,
    carriers: np.ndarray,
    people: PeopleState,
    rules: Rules,
    today: Today,
    scratch: Scratch,
) -> int:
    """Drop candidates whose own record rules them out: first the infected or resistant, then the immune."""
    free = kept = zero()
    for i in range(np.uint64(count)):
        candidate = scratch.candidates[i]
        c, target = carriers[candidate.carrier], people.records[candidate.target]
        candidate.force *= (
            rules.susceptibility[c.virus, target.ig] * rules.by_age[c.virus, target.age_class].age_factor
        )
        keep = (target.free_on <= today.day) & _is_possible(where, candidate, c, today)
        scratch.candidates[np.uint64(free)] = candidate
        free += keep
    for i in range(np.uint64(free)):
        candidate = scratch.candidates[i]
        c = carriers[candidate.carrier]
        candidate.force *= vulnerability(people, candidate.target, c.virus, rules, today)
        keep = _is_possible(where, candidate, c, today)
        prefetch(people.records, c.person * keep)
        if today.confined.size:
            prefetch(today.confined, c.person * keep)
            prefetch(today.confined, candidate.target * keep)
        scratch.candidates[np.uint64(kept)] = candidate
        kept += keep
    return kept


@helper
def _is_possible(where: int, candidate: np.record, c: np.record, today: Today) -> bool:
    setting = np.uint64(
        c.setting if where == IN_GROUP else today.home if where == AT_HOME else today.community
    )
    return candidate.draw < candidate.force * today.most[c.virus, setting]


@helper
def _decide(
    where: int,
    count: int,
    carriers: np.ndarray,
    people: PeopleState,
    community: Community,
    hours: Hours,
    today: Today,
    scratch: Scratch,
    exposures: np.ndarray,
    found: int,
) -> int:
    home = today.home
    for i in range(np.uint64(count)):
        candidate = scratch.candidates[i]
        c, person = carriers[candidate.carrier], candidate.target
        source, target = people.records[np.uint32(c.person)], people.records[person]
        meeting = 1.0
        if where == IN_COMMUNITY:
            if is_confined(today.confined, c.person, today.day) or is_confined(
                today.confined, person, today.day
            ):
                continue
            setting, kind = today.community, hours.mean.size - 1
            meeting = sociability(community, person) * today.factors[np.uint32(source.profile), 0, MIXING]
            meeting *= today.factors[np.uint32(target.profile), 0, MIXING]
        else:
            source_goes, target_goes = _goes_to(source, c.person, today), _goes_to(target, person, today)
            if where == AT_HOME:
                setting, kind = home, min(source_goes, target_goes)
            elif (
                max(source_goes, target_goes) == home
                or _skips(source, c.person, today)
                or _skips(target, person, today)
            ):
                continue
            else:
                setting = c.setting
                kind = home + 1 + setting + home * (source.group != target.group)
        force = candidate.force * today.factors[np.uint32(source.profile), c.virus, INFECTIOUSNESS]
        at = np.uint64(min(found, exposures.size - 1))
        exposure = exposures[at]
        exposure.rank, exposure.person, exposure.source = subkey(candidate.key, 1), person, c.person
        exposure.interval, exposure.virus, exposure.setting = today.day - c.infected_on, c.virus, setting
        found += candidate.draw < meeting * _chance(force, np.uint64(kind), hours)
    return found


@helper
def _goes_to(record: np.record, person: int, today: Today) -> int:
    """Today's setting, or home's number. Skipping counts as going."""
    goes = today.open[record.setting] & (record.home_until < today.day)
    if today.closed_until.size:
        goes &= today.closed_until[record.group] < today.day
    goes &= not is_confined(today.confined, person, today.day)
    attendance = today.factors[np.uint32(record.profile), 0, ATTENDANCE]
    if attendance < 1:
        goes &= first_uniform(subkey(today.attendance_key, person)) < attendance
    return record.setting if goes else today.home


@helper
def _skips(record: np.record, person: int, today: Today) -> bool:
    chance = today.skipping[record.setting]
    return chance > 0 and not record.teacher and second_uniform(subkey(today.attendance_key, person)) < chance


@helper
def _chance(force: float, kind: int, hours: Hours) -> float:
    if force * hours.largest[kind] <= 1:
        return force * hours.mean[kind]
    capped = _interpolate(hours.capped_mean[kind], HOURS_STEPS / (force * hours.largest[kind]))
    return hours.meeting[kind] * force * capped


@helper
def _interpolate(table: np.ndarray, index: float) -> float:
    below = np.uint32(index)
    return table[below] + (index - below) * (table[np.uint32(below + 1)] - table[below])


@helper
def vulnerability(people: PeopleState, person: int, virus: int, rules: Rules, today: Today) -> float:
    """The factors that hold against any source: immunity, cross-protection and modifiers."""
    record, own = people.records[person], rules.viruses[virus]
    factor = today.factors[np.uint32(record.profile), virus, SUSCEPTIBILITY]
    if record.age_class < MONTHLY:
        factor *= rules.by_age[virus, record.age_class].maternal
    if own.has_memory:
        factor *= own.lasting[people.infections[person, virus >> 2] >> 2 * (virus & 3) & MOST_COUNTED]
    for p in range(np.uint32(own.protectors)):
        protector = rules.protectors[virus, p]
        earlier = np.uint32(protector.virus)
        date, theirs = people.immunity[person, earlier], rules.viruses[earlier]
        elapsed = today.day - date
        if theirs.is_steady:
            factor *= 1 - protector.strength * (1 - rules.waning[earlier, 0]) * (elapsed < 0)
        elif date != NEVER and elapsed < theirs.longest_immunity:
            quantile = immunity_quantile(theirs.immunity_key, person, date)
            length = draw_days(rules.periods, np.uint32(theirs.immunity), quantile)
            share = min(elapsed / max(length - 1, 1), 1.0) * (length < FOR_LIFE)
            waned = _interpolate(rules.waning[earlier], share * WANING_STEPS)
            factor *= 1 - protector.strength * (1 - waned) * (elapsed < length)
    return factor


@kernel
def find_imported(
    chances: np.ndarray,
    keys: np.ndarray,
    by_age: np.ndarray,
    group_ages: np.ndarray,
    group_of_class: np.ndarray,
    people: PeopleState,
    rules: Rules,
    today: Today,
    exposures: np.ndarray,
) -> int:
    """Exposures by importation, with `chances` by virus and age group; counted as above.

    Before the first day they are last season's carriers, to whom immunity does not apply.
    """
    found = 0
    for virus in range(chances.shape[0]):
        most = 1.0
        for profile in range(today.factors.shape[0]):
            most = max(most, today.factors[profile, virus, SUSCEPTIBILITY])
        for group in range(chances.shape[1]):
            chance = chances[virus, group]
            bound = min(chance * most, 1.0)
            stream = subkey(subkey(keys[virus], today.day), group)
            first, index = found, group_ages[group, 0] - 1.0
            while bound > 0:
                key = subkey(stream, index + 1)
                index += 1 + np.floor(np.log1p(-first_uniform(key)) / np.log1p(-bound))
                if index >= group_ages[group, 1]:
                    break
                exposure = exposures[min(found, exposures.size - 1)]
                exposure.rank, exposure.person = key, index
                prefetch(by_age, int(index))
                found += 1
            if found >= exposures.size:
                return found + 1
            last, found = found, first
            for i in range(first, last):
                exposures[i].person = by_age[exposures[i].person]
                prefetch(people.records, exposures[i].person)
            for i in range(first, last):
                key, person = exposures[i].rank, exposures[i].person
                record = people.records[person]
                if record.free_on <= today.day and group_of_class[record.age_class] == group:
                    factor = vulnerability(people, person, virus, rules, today) if today.day >= 0 else 1.0
                    exposure = exposures[found]
                    exposure.rank, exposure.person, exposure.source = subkey(key, 1), person, -1
                    exposure.interval, exposure.virus, exposure.setting = 0, virus, today.importation
                    found += second_uniform(key) * bound < chance * factor
    return found
