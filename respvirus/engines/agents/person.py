"""A person on the Mesa engine. Read it beside docs/model.md."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import mesa

from respvirus.city import COMMUNITY, HOME
from respvirus.city.immunoglobulin import LEVELS
from respvirus.config.ages import AGE_CLASSES, MONTHLY, Age, at_age
from respvirus.config.distributions import whole_days
from respvirus.engines.agents.base import CityAgent
from respvirus.state.confinement import is_confined
from respvirus.state.levers import ATTENDANCE, INFECTIOUSNESS, ISOLATION, SUSCEPTIBILITY, SYMPTOMS
from respvirus.state.people import ABSENT, MOST_COUNTED
from respvirus.viruses import Virus
from respvirus.viruses.periods import FOR_LIFE

if TYPE_CHECKING:
    from respvirus.engines.agents.collectives import Collective, Household, Place
    from respvirus.engines.agents.community import Community


@dataclass
class Course:
    """One infection under way. `infected_on` is a day from 0, and `incubation` and `illness` are in days."""

    virus: Virus
    age: Age  # on the day of infection; it holds for the whole course
    infected_on: int
    incubation: int
    illness: int
    symptomatic: bool
    spreading: float = 1.0  # multiplies its infectiousness
    isolated: bool = False
    cared_for: bool = False

    @property
    def last_day(self) -> int:
        """The last day of infection, counted from 0."""
        return self.infected_on + self.incubation + self.illness


class Immunity(NamedTuple):
    """One person's immunity to one virus, in days from the run's start."""

    date: int  # its first day if it wanes, and otherwise its end: see state/immunity.py
    end: int  # the first day without it

    def factor(self, virus: Virus, day: int) -> float:
        """The factor on the chance of infection on that day: 0 for full protection, and 1 for none."""
        if day >= self.end:
            return 1.0
        length = self.end - self.date
        return virus.immunity_factor((day - self.date) / max(length - 1, 1) if 0 < length < FOR_LIFE else 0.0)


class Exposure(NamedTuple):
    """A contact that transmits, unless another does so the same day. An importation has no source."""

    virus: Virus
    source: "Person | None"
    source_infected_on: int
    setting: str


class Person(CityAgent):
    """Each day everyone takes a `step`, in which the infected meet others, and then all `advance` to its end.

    The hooks to override are `goes_out`, `susceptibility`, `infectiousness` and `isolation_chance`.

    Args:
        index: Their number in `model.population`.
    """

    household: "Household"

    def __init__(self, model: mesa.Model, index: int) -> None:
        super().__init__(model)
        population = model.population
        self.index = index  # in `model.population`
        self.age: Age = AGE_CLASSES[model.state.records["age_class"][index]]  # whole years, with `.months`
        self.male = bool(population.male[index])
        self.ig = int(population.ig[index]) / (LEVELS - 1)
        self.is_teacher = bool(population.teacher[index])
        self.needs_carer = bool(population.links[index]["needs_carer"])
        self.collective: Collective | None = None
        self.course: Course | None = None
        self.immunities: dict[Virus, Immunity] = {}
        self.past_infections = dict.fromkeys(self.engine.viruses, 0)  # up to three
        self.free_on = 0  # the first day as neither infected nor resistant
        self.home_until = -1  # the last day of isolation or of carer's leave
        self.exposures: list[Exposure] = []
        self._planned_on, self._goes, self._attends = -1, False, False

    def goes_out(self) -> bool:
        """Whether to go to the collective today, given that it is open and nothing keeps one at home.

        It is asked at most once a day, and only on days when the answer matters.
        """
        chance = self.engine.modifier(self, None, ATTENDANCE)
        return chance >= 1 or self.random.random() < chance

    def infectiousness(self) -> float:
        """Today's shedding."""
        course = self.course
        if course is None:
            return 0.0
        virus, day = course.virus, self.engine.day - course.infected_on
        shedding = virus.shedding(day, course.incubation, course.illness, course.symptomatic)
        return (
            virus.viral_load(course.age)
            * course.spreading
            * shedding
            * self.engine.modifier(self, virus, INFECTIOUSNESS)
        )

    def susceptibility(self, virus: Virus) -> float:
        """The factor on the chance that a contact infects one with this `virus`, before immunity."""
        return virus.susceptibility_factor(self.ig) * self.engine.age_factors[virus][self.age.age_class]

    def isolation_chance(self, virus: Virus, day_of_illness: int) -> float:
        """The chance of staying at home with symptoms of `virus` from this `day_of_illness`, from 1."""
        chances = at_age(self.model.city.isolation, (self.course or self).age)
        chance = chances[day_of_illness - 1] if day_of_illness <= len(chances) else 0.0
        return chance * self.engine.modifier(self, virus, ISOLATION)

    def vulnerability(self, virus: Virus) -> float:
        """The factor against any source of this `virus`: immunity, cross-protection and modifiers."""
        factor = self.engine.modifier(self, virus, SUSCEPTIBILITY)
        factor *= virus.lasting_factor(self.past_infections[virus])
        if self.age.months < MONTHLY:
            factor *= virus.maternal_factor(self.age.months)
        for earlier, strength in self.engine.protectors[virus]:
            if immunity := self.immunities.get(earlier):
                factor *= 1 - strength * (1 - immunity.factor(earlier, self.engine.day))
        return factor

    @property
    def is_alive(self) -> bool:
        """Born, and not yet dead."""
        return self.free_on != ABSENT or self.course is not None

    @property
    def is_free(self) -> bool:
        """Neither infected nor resistant."""
        return self.free_on <= self.engine.day

    @property
    def is_confined(self) -> bool:
        """In isolation or in quarantine today."""
        return is_confined.py_func(self.model.levers.confinement.ends, self.index, self.engine.day)

    @property
    def goes_today(self) -> bool:
        """Whether one leaves home for the collective today. Skipping college counts as going."""
        self._plan_the_day()
        return self._goes

    @property
    def attends_today(self) -> bool:
        """Whether one meets the collective's members today."""
        self._plan_the_day()
        return self._attends

    def _plan_the_day(self) -> None:
        if self._planned_on != self.engine.day:
            self._planned_on, collective = self.engine.day, self.collective
            self._goes = self._attends = False
            if collective is not None and self.home_until < self.engine.day and collective.is_open():
                self._goes = not self.is_confined and self.goes_out()
                skipping = 0 if self.is_teacher else collective.definition.skipping
                self._attends = self._goes and not (skipping and self.random.random() < skipping)

    def step(self) -> None:
        """The day's contacts: spread an infection, or else run the risk of importation."""
        if self.course:
            self.spread(self.course)
        elif self.index in self.engine.reached_from_outside and self.is_free:
            self.meet_importations()

    def spread(self, course: Course) -> None:
        """Take this `course` to the household, the collective if one attends, and the community."""
        virus, shedding, engine = course.virus, self.infectiousness(), self.engine
        if not shedding:
            return
        force = engine.force[virus]
        self._expose(self.household, course, shedding * force[HOME])
        if self.collective and self.attends_today:
            self._expose(self.collective, course, shedding * force[self.collective.setting])
        if engine.community and not course.isolated:
            self._expose(engine.community, course, shedding * force[COMMUNITY])

    def _expose(self, place: "Place | Community", course: Course, force: float) -> None:
        """Each further factor is asked for only if the draw still leaves room for an infection."""
        virus, engine, random = course.virus, self.engine, self.model.random.random
        for other in place.contacts(self) if force else ():
            if other.free_on > engine.day:
                continue
            draw, chance = random(), force * other.susceptibility(virus)
            if (
                draw < chance * engine.most_vulnerable
                and draw < (chance := chance * other.vulnerability(virus))
                and draw < chance * engine.duration_factor(place.meet(self, other))
            ):
                other.exposures.append(Exposure(virus, self, course.infected_on, place.setting))

    def meet_importations(self) -> None:
        """Be exposed to the viruses that importation brings today, as far as immunity allows."""
        for virus, share in self.engine.imported_viruses(self.age.age_class):
            if self.random.random() < share * self.vulnerability(virus):
                self.exposures.append(self.engine.from_outside(virus))

    def advance(self) -> None:
        """The day's end: catch one of its exposures, go home ill, or recover."""
        if self.exposures:
            self.catch(self.random.choice(self.exposures))
            self.exposures = []
        if course := self.course:
            if self.engine.day == course.last_day:
                self.recover(course)
            elif course.symptomatic:
                self.stay_home_if_ill(course, self.engine.day)

    def catch(self, exposure: Exposure) -> Course:
        """Be infected today by this `exposure`. Returns the course that is drawn."""
        virus, draw = exposure.virus, self.random.random
        self.course = Course(
            virus,
            self.age,
            self.engine.day,
            incubation=int(whole_days(virus.incubation_period(self.age), draw(), rounded=True)),
            illness=int(whole_days(virus.illness_period(self.age), draw(), rounded=True)),
            symptomatic=draw() < virus.symptom_chance(self.age) * self.engine.modifier(self, virus, SYMPTOMS),
            spreading=self.engine.draw_spreading(virus),
        )
        resistance = int(whole_days(virus.resistance_period(), draw(), rounded=False))
        self.free_on = self.course.last_day + 1 + resistance
        self.immunities[virus] = self.engine.immunity_after(self, self.course)
        self.past_infections[virus] = min(self.past_infections[virus] + 1, MOST_COUNTED)
        self.engine.record_infection(self, self.course, exposure)
        return self.course

    def catch_earlier(self, exposure: Exposure) -> None:
        """Be infected by `exposure` before the run, whose first day is then a random day of the course."""
        course = self.catch(exposure)
        days_ago = int(self.random.random() * (course.incubation + course.illness))
        course.infected_on, self.free_on = course.infected_on - days_ago, self.free_on - days_ago
        self.immunities[course.virus] = self.engine.immunity_after(self, course)
        if course.last_day == self.engine.day:  # a course of no days at all
            self.recover(course)
        elif course.symptomatic:
            for day in range(course.infected_on, self.engine.day + 1):
                self.stay_home_if_ill(course, day)

    def stay_home_if_ill(self, course: Course, day: int) -> None:
        """Decide whether this `course` keeps one at home tomorrow. That makes a case, dated `day`."""
        tomorrow = day + 1 - course.infected_on - course.incubation  # as a day of illness
        if tomorrow == 1:
            self.engine.record_onset(self, course)
        if tomorrow >= 1 and not course.isolated:
            chance = self.isolation_chance(course.virus, tomorrow)
            if chance and self.random.random() < chance:
                course.isolated = True
                self._keep_home(self, course)
        if (
            tomorrow >= 2
            and self.needs_carer
            and not course.cared_for
            and (course.isolated or not self.collective)
        ):
            course.cared_for = True
            self._keep_home(self.household.carer, course)

    def _keep_home(self, person: "Person", course: Course) -> None:
        person.home_until = max(person.home_until, course.last_day)
        self.engine.record_absence(person, course, is_case=person is self)

    def recover(self, course: Course) -> None:
        """End this `course` of infection."""
        self.engine.record_recovery(self, course)
        self.course = None
