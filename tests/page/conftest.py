import datetime as dt

import pytest

MODULE = """
import math

import networkx as nx
import scipy.stats

from respvirus import Period, Person, Virus, Workplace
from respvirus.interventions import Intervention


class Novel(Virus):
    incubation = scipy.stats.lognorm(0.3, scale=3)  # which TOML cannot hold
    illness = Period(8, 4)
    load = 6.0
    symptomatic = 0.6
    immunity_days = math.inf
    protects_against = {"RV": 0.5}

    def weather_factor(self, scaled_temperature):
        return 1.0


class Careful(Person):
    def goes_out(self):
        return self.random.random() < 0.9


class Ring(Workplace):
    def build_graph(self, size):
        return nx.cycle_graph(size)

    def is_open(self):
        return super().is_open() and self.random.random() < 0.9


class Masks(Intervention):
    effect: float = 0.2

    def act(self, model):
        model.today.transmission["work"] *= 1 - self.effect
"""

SCENARIO = """
viruses = ["FluA", "RV", "town_study:Novel"]
classes = ["town_study:Careful", "town_study:Ring"]
seed = 5
agents = 100_000
replicates = 3
engine = "fast"
city = {start = 2022-09-05, temperature = "weather.csv"}
parameters = {base = "abm-ari", duration = 0.3, susceptibility = {RV = 2.0}}
introductions = [{virus = "novel", date = 2022-09-06, people = 50_000}]
interventions = [{type = "town_study:Masks"}]
outcomes = {per = "symptomatic", admission = {Novel = 0.5}}

[virus."<b>&"]
base = "FluA"
importation_share = 5.0

[virus.FluA]
illness = {mean = 20.0, variance = 4.0}

[virus.Plain]
incubation = 2
illness = {type = "gamma", shape = 4.0, scale = 1.5}
load = {"0-17" = 4.0, "18+" = 2.0}
symptomatic = 0.5
immunity_days = 50
importation_share = 5.0
"""


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A scenario for the whole city, with a module and a data file of its own."""
    folder = tmp_path_factory.mktemp("study")
    days = (f"{dt.date(2022, 9, 1) + dt.timedelta(day)},{day % 7 - 3}" for day in range(400))
    (folder / "weather.csv").write_text("\n".join(["date,temperature", *days]))
    (folder / "town_study.py").write_text(MODULE)
    (folder / "study.toml").write_text(SCENARIO)
    return folder / "study.toml"
