"""The course of severe illness: onset, admission, intensive care, and then discharge or death.

Each symptomatic infection has a day on which admission would be due. Only then is its severity decided, so
whatever has happened to the person since the infection counts, and nothing can be known too early.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from respvirus.compute.jit import helper, kernel, prefetch, zero
from respvirus.compute.keys import Key, first_uniform, name_key, second_uniform, subkey
from respvirus.compute.records import from_columns, to_columns
from respvirus.config.ages import CLASSES, index_by_class
from respvirus.config.definitions import respelled
from respvirus.config.distributions import gamma_levels
from respvirus.processes.base import Process
from respvirus.processes.outcomes import SEVERE, STAGES, Outcomes, Stage
from respvirus.state.levers import SEVERITY, Modifier
from respvirus.state.moves import Moves
from respvirus.state.people import ABSENT, LAST_DAY, MOST_COUNTED, PeopleState
from respvirus.viruses import Virus

if TYPE_CHECKING:
    from respvirus.model import CityModel

ALSO_EXPECTED = ("bed_days", "illnesses")  # beside the outcomes' own measures
ADMISSION, DEATH, ICU, BED_DAYS, ILLNESSES = range(5)
TO_ADMISSION, STAY, TO_ICU, ICU_STAY = range(len(STAGES))
LEVELS = 512  # equally likely lengths of a stage
ONE = 2**32  # risks are summed as whole numbers, so that their order cannot matter
AHEAD = 16  # people between a prefetch and its use

# A symptomatic infection whose severity is not yet decided.
ILLNESS = np.dtype(
    [
        ("person", np.int32),
        ("treated", np.float32),  # the share of the risk that treatment leaves
        ("onset", np.int16),  # the first day of illness
        ("due", np.int16),
        ("virus", np.uint8),
        ("age_class", np.uint8),
        ("padding", np.uint8, 2),
    ]
)
# Each stage ends on the evening of its date. Those who die outside hospital have the same dates.
PATIENT = np.dtype(
    [
        ("person", np.int32),
        ("icu_from", np.int16),  # -1 for never
        ("icu_until", np.int16),
        ("leaves", np.int16),
        ("virus", np.uint8),
        ("age_class", np.uint8),
        ("admitted", np.bool_),
        ("dies", np.bool_),
        ("padding", np.uint8, 2),
    ]
)
_APART: dict[str, Any] = {"susceptibility": 0, "infectiousness": 0, "attendance": 0, "mixing": 0}
_MODIFIERS = {"inpatient": Modifier(**_APART, cause="illness"), "dead": Modifier(**_APART, cause=None)}


class Tables(NamedTuple):
    risks: np.ndarray  # by outcome, virus and age class
    by_infection: np.ndarray  # by virus and the count of infections, the present one included
    stage: np.ndarray  # a row of `lengths`, by stage, virus and age class
    lengths: np.ndarray
    bed_days: np.ndarray  # the mean of one admission, by virus and age class
    band: np.ndarray  # by age class


class Hospital(Process):
    """It has room for everyone, and nobody catches anything in it."""

    def __init__(self, outcomes: Outcomes, viruses: Iterable[Virus]) -> None:
        self._outcomes, self._tables = outcomes, _tabulate(outcomes, list(viruses))
        self._rows = [list(SEVERE).index(measure) for measure in outcomes.measures]
        self._room, self._count = np.empty(1024, ILLNESS), 0
        self._patients, self._dead = np.zeros(0, PATIENT), [np.zeros(0, np.int32)]
        self._handles: dict[str, int] = {}

    def update_rules(self, model: "CityModel") -> None:
        self._tables = _tabulate(self._outcomes, list(model.viruses.values()))

    def treat(self, people: np.ndarray, onsets: np.ndarray, left: np.ndarray) -> None:
        """Multiply the risks of the illnesses that began on these days by `left`, which is by virus."""
        order = np.argsort(people)
        illnesses = self._room[: self._count]
        own = np.flatnonzero(np.isin(illnesses["person"], people, kind="table"))
        own = own[
            onsets[order[np.searchsorted(people[order], illnesses["person"][own])]] == illnesses["onset"][own]
        ]
        illnesses["treated"][own] *= left[illnesses["virus"][own]]

    def after_day(self, model: "CityModel") -> None:
        keys = np.array([name_key(model.daily_seed, "severity", name) for name in model.viruses])
        expected = np.zeros((ILLNESSES + 1, *model.history.today("expected").shape[1:]), np.int64)
        for infections in (part.infections for part in model.events):
            if (most := self._count + infections.size + 1) > self._room.size:
                self._room = np.concatenate([self._room[: self._count], np.empty(most, ILLNESS)])
            self._count = _enter(infections, model.day, keys, self._tables, self._room, self._count, expected)
        due = np.empty(self._count + 1, ILLNESS)
        self._count, dues = _take_due(self._room[: self._count], model.day, due)
        if self._outcomes.by_infection:
            model.engine.write_people()
        is_personal = bool(self._outcomes.by_infection) or model.levers.changes(SEVERITY)
        arguments = model.day, keys, self._tables, model.state, model.levers.factors, is_personal
        new = np.zeros(dues, PATIENT)
        new = new[: _decide(due[:dues], *arguments, expected, new)]
        model.history.today("expected")[:] = expected[[*self._rows, BED_DAYS, ILLNESSES]] / ONE
        if new.size or self._patients.size:
            self._run_wards(model, new)

    def _run_wards(self, model: "CityModel", new: np.ndarray) -> None:
        day, counts = model.day, np.zeros((len(SEVERE), *model.history.today("severe").shape[1:]), np.int32)
        # Bytes are copied faster than records.
        patients = np.concatenate([self._patients.view(np.uint8), new.view(np.uint8)]).view(PATIENT)
        left = np.empty_like(patients)
        beds, records = model.history.today("beds"), model.state.records
        staying = _count_day(
            patients, self._patients.size, day, self._tables.band, records, counts, beds, left
        )
        self._patients, left = patients[:staying], left[: patients.size - staying]
        model.history.today("severe")[:] = counts[self._rows]
        admitted, dead = new[new["admitted"]], left[left["dies"]]
        model.risk_groups.count("admissions", admitted)
        model.risk_groups.count("deaths", dead)
        if (discharged := left["person"][left["admitted"]]).size and "inpatient" in self._handles:
            model.levers.lift(self._handles["inpatient"], discharged)
        self._modify(model, "inpatient", admitted["person"][admitted["leaves"] > day])
        if dead.size:
            self._dead.append(dead["person"].copy())
            model.engine.set_people("free_on", dead["person"], ABSENT)
            self._modify(model, "dead", dead["person"])  # the engine may not have ended their course

    def _modify(self, model: "CityModel", name: str, people: np.ndarray) -> None:
        if people.size:
            self._handles[name] = model.levers.apply(self._handles.get(name, _MODIFIERS[name]), people)

    def follow(self, model: "CityModel", moves: Moves) -> None:
        """The dead keep an empty place, which ages with their cohort."""
        self._room = moves.follow_rows(self._room[: self._count])
        self._count, self._patients = self._room.size, moves.follow_rows(self._patients)
        self._dead = [moves.follow(np.concatenate(self._dead))]
        model.engine.set_people("free_on", self._dead[0], ABSENT)

    def export_state(self) -> dict[str, Any]:
        return {
            "illnesses": to_columns(self._room[: self._count]),
            "patients": to_columns(self._patients),
            "dead": np.concatenate(self._dead),
            "handles": self._handles,
        }

    def restore_state(self, state: Mapping[str, Any]) -> None:
        self._room, self._patients = (
            from_columns(state["illnesses"], ILLNESS),
            from_columns(state["patients"], PATIENT),
        )
        self._count, self._dead, self._handles = self._room.size, [state["dead"]], dict(state["handles"])


def _tabulate(outcomes: Outcomes, viruses: Sequence[Virus]) -> Tables:
    names, risks = [virus.name for virus in viruses], outcomes.given_symptoms(viruses)
    by_infection = np.ones((len(names), MOST_COUNTED + 1))
    for name, factors in respelled(outcomes.by_infection, names, "virus").items():
        by_infection[names.index(name)] = np.pad(factors, (1, MOST_COUNTED - len(factors)), "edge")
    rows: dict[Stage, int] = {}
    stage = np.zeros((len(STAGES), len(names), CLASSES), np.uint32)
    for table, (key, usual) in zip(stage, STAGES.items(), strict=True):
        given = respelled(getattr(outcomes, key), names, "virus")
        for row, by_age in zip(table, (given.get(name, {"0+": usual}) for name in names), strict=True):
            row[:] = np.array([rows.setdefault(own, len(rows)) for own in by_age.values()])[
                index_by_class(by_age)
            ]
    shapes = (own.mean**2 / own.variance if own.mean and own.variance else None for own in rows)
    means = np.array([own.mean for own in rows])
    lengths = means[:, None] * [np.broadcast_to(gamma_levels(shape, LEVELS), LEVELS) for shape in shapes]
    bed_days = means[stage[STAY]] + risks[ICU] * means[stage[ICU_STAY]]
    return Tables(risks, by_infection, stage, lengths, bed_days, index_by_class(outcomes.bands))


@helper
def _key(keys: np.ndarray, illness: np.record) -> Key:
    return subkey(keys[illness.virus], illness.person + (np.int64(illness.onset) << 32))


@helper
def _length(tables: Tables, stage: int, illness: np.record, key: Key) -> int:
    """In whole days. Rounding up or down by chance keeps the mean."""
    key, row = subkey(key, stage), tables.stage[stage, illness.virus, illness.age_class]
    return int(tables.lengths[row, np.uint32(first_uniform(key) * LEVELS)] + second_uniform(key))


@kernel
def _enter(
    infections: np.ndarray,
    day: int,
    keys: np.ndarray,
    tables: Tables,
    illnesses: np.ndarray,
    count: int,
    expected: np.ndarray,
) -> int:
    first = count
    for event in infections:  # writing first avoids a branch
        illness, virus, age = illnesses[np.uint64(count)], event.virus, event.age_class
        illness.person, illness.virus, illness.age_class = event.person, virus, age
        illness.onset, illness.treated = day + event.incubation + 1, 1
        expected[ILLNESSES, virus, np.uint32(tables.band[age])] += ONE * event.symptomatic
        count += event.symptomatic & (
            tables.risks[ADMISSION, virus, age] + tables.risks[DEATH, virus, age] > 0
        )
    for illness in illnesses[first:count]:
        illness.due = min(
            illness.onset + _length(tables, TO_ADMISSION, illness, _key(keys, illness)), LAST_DAY
        )
    return count


@kernel
def _take_due(illnesses: np.ndarray, day: int, due: np.ndarray) -> tuple[int, int]:
    """Returns how many are left, and how many are due."""
    kept = taken = zero()
    for i in range(np.uint64(illnesses.size)):
        is_due = illnesses[i].due <= day
        due[np.uint64(taken)] = illnesses[i]
        illnesses[np.uint64(kept)] = illnesses[i]
        kept, taken = kept + (not is_due), taken + is_due
    return kept, taken


@kernel
def _decide(
    due: np.ndarray,
    day: int,
    keys: np.ndarray,
    tables: Tables,
    people: PeopleState,
    factors: np.ndarray,
    is_personal: bool,
    expected: np.ndarray,
    patients: np.ndarray,
) -> int:
    """One number decides both outcomes, so those who die are among the admitted wherever they can be."""
    count = zero()
    for i in range(due.size):
        illness = due[np.uint64(i)]
        person, virus, age = np.uint32(illness.person), illness.virus, illness.age_class
        factor = 1.0
        if is_personal:
            prefetch(people.records, due[np.uint64(min(i + AHEAD, due.size - 1))].person)
            factor = factors[np.uint32(people.records[person].profile), virus, SEVERITY]
            if people.infections.shape[1]:
                past = people.infections[person, virus >> 2] >> 2 * (virus & 3) & MOST_COUNTED
                factor *= tables.by_infection[virus, past]
        admission = min(tables.risks[ADMISSION, virus, age] * factor, 1.0) * illness.treated
        death = min(tables.risks[DEATH, virus, age] * factor, 1.0) * illness.treated
        band, icu = np.uint32(tables.band[age]), tables.risks[ICU, virus, age]
        expected[ADMISSION, virus, band] += int(admission * ONE)
        expected[DEATH, virus, band] += int(death * ONE)
        expected[ICU, virus, band] += int(admission * icu * ONE)
        expected[BED_DAYS, virus, band] += int(admission * tables.bed_days[virus, age] * ONE)
        key = _key(keys, illness)
        number = first_uniform(key)
        if number < max(admission, death) and people.records[person].free_on != ABSENT:
            patient, count = patients[np.uint64(count)], count + 1
            patient.person, patient.virus, patient.age_class = person, virus, age
            patient.admitted, patient.dies = number < admission, number < death
            stay, intensive = _length(tables, STAY, illness, key), 0
            patient.icu_from = patient.icu_until = -1
            if patient.admitted and second_uniform(key) < icu:
                intensive = _length(tables, ICU_STAY, illness, key)
                patient.icu_from = min(day + min(_length(tables, TO_ICU, illness, key), stay), LAST_DAY)
                patient.icu_until = min(patient.icu_from + intensive, LAST_DAY)
            patient.leaves = min(day + stay + intensive, LAST_DAY)
    return count


@kernel
def _count_day(
    patients: np.ndarray,
    first_new: int,
    day: int,
    band: np.ndarray,
    records: np.ndarray,
    counts: np.ndarray,
    beds: np.ndarray,
    left: np.ndarray,
) -> int:
    """Those who leave today go to `left`, and the others to the front. Returns how many stay."""
    staying = zero()
    for i in range(patients.size):
        patient = patients[i]
        own = counts[:, patient.virus, band[patient.age_class]]
        own[ADMISSION] += patient.admitted & (i >= first_new)
        own[ICU] += patient.icu_from == day
        if patient.leaves > day:
            beds[0, patient.virus] += patient.admitted
            beds[1, patient.virus] += patient.icu_from <= day < patient.icu_until
            patients[staying], staying = patient, staying + 1
        else:
            patient.dies = patient.dies and records[patient.person].free_on != ABSENT  # nobody dies twice
            own[DEATH] += patient.dies
            left[i - staying] = patient
    return staying
