"""The end of a day: new courses begin, the ill go home, and old courses end.

Each thread owns a range of whole households and their carriers, so no two write to one place.
"""

import numpy as np

from respvirus.compute.jit import helper, kernel, prefetch, zero
from respvirus.compute.keys import first_uniform, second_uniform, subkey
from respvirus.config.ages import YEARS_OF_CLASS
from respvirus.engines.fast.tables import NO_CURVE, Rules
from respvirus.engines.fast.today import Today
from respvirus.state.events import Events
from respvirus.state.immunity import immunity_quantile
from respvirus.state.levers import ISOLATION, SYMPTOMS
from respvirus.state.people import LAST_DAY, MOST_COUNTED, PeopleState
from respvirus.viruses.periods import draw_days

# Prefetches have a short loop of their own for so many items. In a long one, each would wait for the last.
BATCH = 32


@helper
def _choose_winners(exposures: np.ndarray, first: int, last: int, slots: np.ndarray, room: np.ndarray) -> int:
    """Put in `room` the best exposure of each person in a range, and count them. `slots` hashes them."""
    own = count = zero()
    for i in range(np.uint64(exposures.size)):
        room[np.uint64(own)] = exposures[i]
        own += (first <= exposures[i].person) & (exposures[i].person < last)
    mask = np.uint64(1)
    while mask < 4 * own:
        mask = mask << np.uint64(1) | np.uint64(1)
    slots[: int(mask) + 1] = 0
    for i in range(np.uint64(own)):
        exposure = room[i]
        slot = np.uint64(exposure.person) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32) & mask
        while slots[slot] and room[slots[slot] - 1].person != exposure.person:
            slot = slot + np.uint64(1) & mask
        if not slots[slot]:
            room[count] = exposure
            slots[slot] = count = count + 1
        elif exposure.rank > room[slots[slot] - 1].rank:
            room[slots[slot] - 1] = exposure
    return count


@kernel
def advance(
    carriers: np.ndarray,
    count: int,
    due: np.ndarray,
    dues: int,
    exposures: np.ndarray,
    owned: tuple[int, int],
    scratch: tuple[np.ndarray, np.ndarray],
    people: PeopleState,
    links: np.ndarray,
    rules: Rules,
    today: Today,
    carrying: np.ndarray,
    events: Events,
) -> tuple[int, tuple[int, int, int, int], bool]:
    """Returns the number of carriers, that of each kind of event, and whether a shedding curve is wanted."""
    infections, onsets, recoveries, absences = events
    slots, room = scratch
    winners = room[: _choose_winners(exposures, owned[0], owned[1], slots, room)]
    fallen_ill, recovered, absent, wanted = zero(), zero(), zero(), False
    # A new course may be due on its very first day, so those that are get a second round.
    for is_new in (False, True):
        if is_new:
            dues, wanted = _begin_all(
                carriers, count, due, winners, infections, people, links, rules, today, carrying
            )
            count += winners.size
        # From the last to the first, so that a carrier moved into a gap has had its turn.
        for stop in range(dues, 0, -BATCH):
            batch, listed = due[max(stop - BATCH, 0) : stop], zero()
            for at in due[max(stop - 2 * BATCH, 0) : max(stop - BATCH, 0)]:
                prefetch(carriers, at)
                prefetch(carriers, at + 1)  # a record may lie across two cache lines
            for at in batch:
                slots[np.uint64(listed)] = at
                listed += carriers[at].next_event < _last_day(carriers[at])
            for at in slots[: listed * today.changes_isolation]:
                prefetch(people.records, carriers[at].person)
            for at in slots[:listed]:
                c = carriers[at]
                while c.next_event <= today.day and c.next_event < _last_day(c):
                    _note(c, onsets[np.uint64(fallen_ill)])  # writing first avoids a branch
                    fallen_ill += c.next_event == c.infected_on + c.incubation
                    absent = _stay_home(c, people, rules, today, absences, absent)
            listed = zero()
            for at in batch[::-1]:
                slots[np.uint64(listed)] = at
                listed += _last_day(carriers[at]) <= today.day
            for at in slots[:listed]:
                _note(carriers[at], recoveries[np.uint64(recovered)])
                carrying[carriers[at].virus] -= 1
                recovered, count = recovered + 1, count - 1
                carriers[at] = carriers[np.uint64(count)]
    _keep_home(absences[:absent], people)
    return count, (winners.size, fallen_ill, recovered, absent), wanted


@helper
def _last_day(c: np.record) -> int:
    return c.infected_on + c.incubation + c.illness


@helper
def _begin_all(
    carriers: np.ndarray,
    count: int,
    due: np.ndarray,
    winners: np.ndarray,
    infections: np.ndarray,
    people: PeopleState,
    links: np.ndarray,
    rules: Rules,
    today: Today,
    carrying: np.ndarray,
) -> tuple[int, bool]:
    """Add the winners after `count` carriers. Returns how many are `due`, and whether a curve is wanted."""
    dues, wanted = zero(), False
    for start in range(0, winners.size, BATCH):
        batch, new = winners[start : start + BATCH], carriers[count + start :]
        for winner in batch:
            prefetch(people.records, winner.person)
            prefetch(links, winner.person)
        for i in range(np.uint64(batch.size)):
            _draw_course(new[i], batch[i], people, rules, today)
        for i in range(np.uint64(batch.size)):
            c = new[i]
            _remember(people, np.uint32(c.person), c.virus, _last_day(c) + 1, rules)
            curve = rules.courses[c.virus, c.symptomatic, np.uint32(c.incubation), np.uint32(c.illness)]
            c.curve, wanted = curve - c.infected_on, wanted | (curve == NO_CURVE)
            carrying[c.virus] += 1
        for i in range(np.uint64(batch.size)):
            _link(new[i], links[np.uint32(new[i].person)])
            _note_infection(new[i], batch[i], people, infections[np.uint64(start) + i])
            due[np.uint64(dues)] = count + start + np.int64(i)
            dues += new[i].next_event <= today.day
    return dues, wanted


@helper
def _draw_course(c: np.record, exposure: np.record, people: PeopleState, rules: Rules, today: Today) -> None:
    person, virus = np.uint32(exposure.person), exposure.virus
    record = people.records[person]
    constants = rules.by_age[virus, record.age_class]
    key = subkey(rules.viruses[virus].course_key ^ today.course_key, person)
    second = subkey(key, 1)
    incubation = draw_days(rules.periods, np.uint32(constants.incubation), first_uniform(key))
    illness = draw_days(rules.periods, np.uint32(constants.illness), second_uniform(key))
    resistance = draw_days(rules.periods, np.uint32(rules.viruses[virus].resistance), first_uniform(second))
    chance = constants.symptomatic * today.factors[np.uint32(record.profile), virus, SYMPTOMS]
    symptomatic, infected_on = second_uniform(second) < chance, today.day
    if today.day < 0:  # the first day finds last season's infection on any day of its course
        infected_on -= int(first_uniform(subkey(key, 2)) * (incubation + illness))
    record.free_on = infected_on + incubation + illness + 1 + resistance
    c.person, c.virus, c.age_class, c.setting = person, virus, record.age_class, record.setting
    c.infected_on, c.incubation, c.illness = infected_on, incubation, illness
    c.symptomatic, c.isolated = symptomatic, False
    c.next_event = infected_on + incubation + illness * (not symptomatic)


@helper
def _link(c: np.record, own: np.record) -> None:
    c.first_contact, c.degree, c.lowest_ig_in_group = own.first_contact, own.degree, own.lowest_ig_in_group
    c.position, c.housemates, c.needs_carer = own.position, own.housemates, own.needs_carer
    c.lowest_ig_at_home, c.youngest_at_home = own.lowest_ig_at_home, own.youngest_at_home


@helper
def _note_infection(c: np.record, exposure: np.record, people: PeopleState, infection: np.record) -> None:
    _note(c, infection)
    infection.source, infection.interval, infection.setting = (
        exposure.source,
        exposure.interval,
        exposure.setting,
    )
    infection.incubation, infection.illness, infection.symptomatic = c.incubation, c.illness, c.symptomatic
    infection.age, infection.profile = (
        YEARS_OF_CLASS[c.age_class],
        people.records[np.uint32(c.person)].profile,
    )


@helper
def _note(c: np.record, event: np.record) -> None:
    event.person, event.virus, event.age_class = c.person, c.virus, c.age_class


@helper
def _remember(people: PeopleState, person: int, virus: int, recovery: int, rules: Rules) -> None:
    own, date = rules.viruses[virus], recovery
    if own.is_steady:
        quantile = immunity_quantile(own.immunity_key, person, recovery)
        date = min(recovery + draw_days(rules.periods, np.uint32(own.immunity), quantile), LAST_DAY)
    people.immunity[person, virus] = date
    if people.infections.shape[1]:
        byte, shift = people.infections[person, virus >> 2], 2 * (virus & 3)
        people.infections[person, virus >> 2] = byte + (
            (byte >> shift & MOST_COUNTED < MOST_COUNTED) << shift
        )


@helper
def _stay_home(
    c: np.record,
    people: PeopleState,
    rules: Rules,
    today: Today,
    absences: np.ndarray,
    absent: int,
) -> int:
    """On the eve of a day of illness: does the carrier go home, and the carer too?"""
    days_ill, last_day = c.next_event - c.infected_on - c.incubation, _last_day(c)
    if not c.isolated and days_ill < rules.isolation.shape[1]:
        chance = rules.isolation[c.age_class, np.uint32(days_ill)]
        if today.changes_isolation:  # asking first saves a read from memory
            profile = np.uint32(people.records[np.uint32(c.person)].profile)
            chance *= today.factors[profile, c.virus, ISOLATION]
        if first_uniform(subkey(~today.course_key, c.person + (days_ill << 32))) < chance:
            c.isolated, c.degree = True, 0
            absent = _add_absence(c.person, c, last_day, absences, absent)
    if c.needs_carer and days_ill >= 1 and (c.isolated or c.setting == today.home):
        c.needs_carer = False
        absent = _add_absence(c.person - c.position, c, last_day, absences, absent)
    undecided = (not c.isolated) & (days_ill + 1 < rules.isolation.shape[1])
    c.next_event = c.next_event + 1 if undecided | (c.needs_carer & (days_ill == 0)) else last_day
    return absent


@helper
def _add_absence(person: int, c: np.record, last_day: int, absences: np.ndarray, absent: int) -> int:
    absence = absences[np.uint64(absent)]
    absence.person, absence.last_day, absence.virus = person, last_day, c.virus
    absence.is_case = person == c.person
    return absent + 1


@helper
def _keep_home(absences: np.ndarray, people: PeopleState) -> None:
    for start in range(0, absences.size, BATCH):
        for absence in absences[start : start + BATCH]:
            prefetch(people.records, absence.person)
        for absence in absences[start : start + BATCH]:
            record = people.records[np.uint32(absence.person)]
            record.home_until = max(record.home_until, absence.last_day)
            absence.age, absence.age_class = YEARS_OF_CLASS[record.age_class], record.age_class
            absence.group, absence.setting, absence.teacher = record.group, record.setting, record.teacher
