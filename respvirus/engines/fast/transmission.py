"""Finds a day's exposures, by judging the contacts that were drawn as candidates.

The work goes in batches and stages, so that each stage's reads from memory were begun by the stage before.
"""

import numpy as np

from respvirus.compute.jit import helper, kernel, prefetch, zero
from respvirus.compute.keys import first_uniform, second_uniform, subkey
from respvirus.engines.fast.candidates import (
    AT_HOME,
    BATCH,
    IN_COMMUNITY,
    PLACES,
    Scratch,
    add_trials,
    choose,
    drop_finished,
    next_candidates,
    read_batch,
)
from respvirus.engines.fast.community import Community, sociability
from respvirus.engines.fast.tables import HOURS_STEPS, WANING_STEPS, Hours, Rules
from respvirus.engines.fast.today import Today
from respvirus.state.confinement import is_confined
from respvirus.state.immunity import immunity_quantile
from respvirus.state.levers import ATTENDANCE, INFECTIOUSNESS, MIXING, SUSCEPTIBILITY
from respvirus.state.people import MOST_COUNTED, NEVER, PeopleState
from respvirus.viruses.periods import FOR_LIFE, draw_days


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
    found = dues = zero()
    for start in range(0, carriers.size, BATCH):
        batch = carriers[start : start + BATCH]
        read_batch(batch, rules, today, scratch.sweep[0])
        choose(batch, community, rules, today, scratch.sweep[0])
        for i in range(np.uint64(batch.size)):
            due[np.uint64(dues)] = start + np.int64(i)
            dues += batch[i].next_event == today.day
        for place in range(PLACES if today.is_mixing else IN_COMMUNITY):
            trials = scratch.trials[place]
            add_trials(place, batch, start, community, rules, today, scratch.sweep[0], trials)
            while trials.waiting >= (BATCH if start + BATCH < carriers.size else 1):
                count = next_candidates(place, carriers, people, contacts, community, trials)
                count = _screen(count, people, rules, today, trials)
                found = _decide(
                    place, count, carriers, people, community, hours, today, trials, exposures, found
                )
                drop_finished(trials)
    return found, dues


@helper
def _screen(count: int, people: PeopleState, rules: Rules, today: Today, trials: np.record) -> int:
    """Drop candidates whose own record rules them out: first the infected or resistant, then the immune."""
    free = kept = zero()
    for t in trials.rows[0, :count]:
        virus, target = trials.virus[t], people.records[trials.target[t]]
        own = rules.susceptibility[virus, target.ig] * rules.by_age[virus, target.age_class].age_factor
        trials.rows[1, np.uint64(free)], trials.susceptibility[t] = t, own
        free += (target.free_on <= today.day) & (trials.needed[t] < own)
    for t in trials.rows[1, :free]:
        trials.susceptibility[t] *= vulnerability(people, trials.target[t], trials.virus[t], rules, today)
        trials.rows[2, np.uint64(kept)] = t
        kept += trials.needed[t] < trials.susceptibility[t]
    return kept


@helper
def _decide(
    place: int,
    count: int,
    carriers: np.ndarray,
    people: PeopleState,
    community: Community,
    hours: Hours,
    today: Today,
    trials: np.record,
    exposures: np.ndarray,
    found: int,
) -> int:
    home = today.home
    for t in trials.rows[2, :count]:
        source = carriers[trials.carrier[t]].person
        prefetch(people.records, source)
        if today.confined.size:
            prefetch(today.confined, source)
            prefetch(today.confined, trials.target[t])
    for t in trials.rows[2, :count]:
        c, person = carriers[trials.carrier[t]], trials.target[t]
        source, target = people.records[np.uint32(c.person)], people.records[person]
        meeting = 1.0
        if place == IN_COMMUNITY:
            if is_confined(today.confined, c.person, today.day) or is_confined(
                today.confined, person, today.day
            ):
                continue
            setting, kind = today.community, hours.mean.size - 1
            meeting = sociability(community, person) * today.factors[np.uint32(source.profile), 0, MIXING]
            meeting *= today.factors[np.uint32(target.profile), 0, MIXING]
        else:
            source_goes, target_goes = _goes_to(source, c.person, today), _goes_to(target, person, today)
            if place == AT_HOME:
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
        force = trials.most[t] / today.headroom[c.virus, np.uint64(setting)] * trials.susceptibility[t]
        force *= today.factors[np.uint32(source.profile), c.virus, INFECTIOUSNESS]
        exposure = exposures[np.uint64(min(found, exposures.size - 1))]
        exposure.rank, exposure.person, exposure.source = subkey(trials.target_key[t], 1), person, c.person
        exposure.interval, exposure.virus, exposure.setting = today.day - c.infected_on, c.virus, setting
        found += trials.needed[t] * trials.most[t] < meeting * _chance(force, np.uint64(kind), hours)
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
    factor *= rules.by_age[virus, record.age_class].maternal
    if people.infections.shape[1]:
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
