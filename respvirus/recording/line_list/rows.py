"""Turns a day's events into rows of the line list, with names, dates and lasting numbers for people."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from respvirus.population.birthdays import CLASS_STARTS, YEAR, days_old
from respvirus.processes.demography import Demography
from respvirus.state.events import Events

if TYPE_CHECKING:
    from respvirus.model import CityModel

PEOPLE_AT_ONCE = 1 << 19
_CLASS_DAYS = np.array([CLASS_STARTS, [*(CLASS_STARTS[1:] - 1), 2**31 - 1]], np.int32)  # first and last
_NAME = pa.dictionary(pa.int16(), pa.string())
_MAY_BE_BLANK = {"source", "source_age", "generation_time", "onset_date"}


def _schema(**types: pa.DataType) -> pa.Schema:
    return pa.schema([pa.field(name, kind, nullable=name in _MAY_BE_BLANK) for name, kind in types.items()])


_DATED = _schema(replicate=pa.int32(), person=pa.int32(), virus=_NAME, age=pa.float32(), date=pa.date32())
SCHEMAS = {
    "infections": _schema(
        replicate=pa.int32(),
        person=pa.int32(),
        source=pa.int32(),
        virus=_NAME,
        setting=_NAME,
        age=pa.float32(),
        source_age=pa.float32(),
        symptomatic=pa.bool_(),
        infection_date=pa.date32(),
        onset_date=pa.date32(),
        recovery_date=pa.date32(),
        generation_time=pa.int32(),
    ),
    "illnesses": _DATED,
    "cases": _DATED,
    "people": _schema(
        person=pa.int32(), age=pa.float32(), sex=_NAME, household=pa.int32(), district=_NAME, setting=_NAME
    ),
}
OF_EVENTS = ("infections", "illnesses", "cases")


class LastDay(NamedTuple):
    """What the rows need of the last day simulated. Later steps change none of it."""

    number: int  # from 0; -1 before the first step
    events: Sequence[Events]
    identities: np.ndarray | None  # see Demography
    days_aged: int  # since the census year began; 0 where people do not age

    @classmethod
    def of(cls, model: "CityModel") -> "LastDay":
        """Between two of the model's steps."""
        day, demography = model.day - 1, model.processes.get("demography")
        if isinstance(demography, Demography):
            return cls(day, model.events, demography.identities, max(day - demography.first_day, 0))
        return cls(day, model.events, None, 0)

    def identify(self, people: np.ndarray) -> np.ndarray:
        """The lasting numbers of those who had these indices in the population."""
        return people if self.identities is None else self.identities.take(people)


class Rows:
    """Makes one replicate's rows. It holds nothing that changes, so any thread may use it."""

    def __init__(self, model: "CityModel") -> None:
        self._replicate, self._population = model.replicate, model.population
        self._days_old = days_old(model.population)
        self._start = (model.city.start - dt.date(1970, 1, 1)).days  # as Arrow counts dates
        labels = {
            "virus": model.viruses,
            "setting": model.city.setting_codes.names,
            "district": model.city.households.districts,
            "sex": ("female", "male"),
        }
        self._labels = {column: pa.array(list(own), pa.string()) for column, own in labels.items()}

    def of_day(self, today: LastDay, yesterday: LastDay) -> dict[str, pa.RecordBatch]:
        """The rows that the counts date on this day. An illness begins the day after its onset's event."""
        date = self._start + today.number
        cases = [part.absences.compress(part.absences["is_case"]) for part in today.events]
        return {
            "infections": self._infections(today, date),
            "illnesses": self._dated([part.onsets for part in yesterday.events], yesterday, date),
            "cases": self._dated(cases, today, date),
        }

    def people(self) -> Iterator[pa.RecordBatch]:
        """Those alive on the first day, a part at a time."""
        population, households = self._population, self._population.household
        for first in range(0, len(population), PEOPLE_AT_ONCE):
            people = first + np.flatnonzero(self._days_old[first : first + PEOPLE_AT_ONCE] >= 0)
            in_district = np.diff(np.searchsorted(people, population.district_starts))
            yield self._batch(
                "people",
                person=people,
                age=_years(self._days_old.take(people)),
                sex=population.male.take(people),
                household=households.take(people),
                district=np.repeat(np.arange(in_district.size, dtype=np.int16), in_district),
                setting=population.setting.take(people),
            )

    def _infections(self, day: LastDay, date: int) -> pa.RecordBatch:
        events, people = _in_order([part.infections for part in day.events], day)
        sources, symptomatic = np.ascontiguousarray(events["source"]), events["symptomatic"] > 0
        has_source = _bits(sources >= 0)
        onset = events["incubation"] + np.int32(date + 1)
        return self._batch(
            "infections",
            replicate=np.full(people.size, self._replicate, np.int32),
            person=people,
            source=(day.identify(sources), has_source),
            virus=events["virus"],
            setting=events["setting"],
            age=self._ages(events, day),
            source_age=(_years(self._days_old.take(sources) + day.days_aged), has_source),
            symptomatic=symptomatic,
            infection_date=np.full(people.size, date, np.int32),
            onset_date=(onset, _bits(symptomatic & (events["illness"] > 0))),
            recovery_date=onset + events["illness"],
            generation_time=(events["interval"], has_source),
        )

    def _dated(self, parts: Sequence[np.ndarray], day: LastDay, date: int) -> pa.RecordBatch:
        events, people = _in_order(parts, day)
        return self._batch(
            "cases",
            replicate=np.full(people.size, self._replicate, np.int32),
            person=people,
            virus=events["virus"],
            age=self._ages(events, day),
            date=np.full(people.size, date, np.int32),
        )

    def _ages(self, events: np.ndarray, day: LastDay) -> np.ndarray:
        """Within the age class that the event is counted under, which a birthday may have just ended."""
        days = self._days_old.take(events["person"]) + day.days_aged
        first, last = _CLASS_DAYS.take(events["age_class"], axis=1)
        return _years(np.minimum(np.maximum(days, first), last))

    def _batch(self, table: str, **columns: np.ndarray | tuple[np.ndarray, pa.Buffer]) -> pa.RecordBatch:
        """A column that has blanks comes with a bit for each row, which is set if the row has a value."""
        arrays = []
        for field in SCHEMAS[table]:
            column = columns[field.name]
            values, present = column if isinstance(column, tuple) else (column, None)
            if field.type == _NAME:
                codes = values.astype(np.int16)
                arrays.append(pa.DictionaryArray.from_arrays(codes, self._labels[field.name], safe=False))
                continue
            if field.type == pa.bool_():
                data = _bits(values)
            else:
                kind = np.float32 if field.type == pa.float32() else np.int32
                data = pa.py_buffer(np.ascontiguousarray(values, kind))
            arrays.append(pa.Array.from_buffers(field.type, values.size, [present, data]))
        return pa.RecordBatch.from_arrays(arrays, schema=SCHEMAS[table])


def _in_order(parts: Sequence[np.ndarray], day: LastDay) -> tuple[np.ndarray, np.ndarray]:
    """The events sorted by person, so that threads leave no trace; and those people's lasting numbers."""
    events = np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)  # bytes are quicker
    # Sorting the person and the position as one number is several times as fast as argsort.
    keys = day.identify(events["person"]).astype(np.int64) << 32 | np.arange(events.size)
    keys.sort()
    return events.take(keys & 0xFFFFFFFF), (keys >> 32).astype(np.int32)


def _years(days: np.ndarray) -> np.ndarray:
    return np.divide(days, YEAR, dtype=np.float32)


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
