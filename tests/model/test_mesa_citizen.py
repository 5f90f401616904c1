"""What Mesa's users expect of any model."""

import copy
import pickle

import mesa
import numpy as np
import pytest

import respvirus as rv


def total(model):
    model.run_model()
    return model.results().daily()["infections"].tolist()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_replicates_of_a_batch_run_differ():
    town = rv.Scenario(city={"size": 3000}, parameters="abm-ari", days=20)
    rows = mesa.batch_run(rv.CityModel, {"scenario": [town]}, rng=[None] * 3, data_collection_period=1)
    curves = {tuple(row["infections"] for row in rows if row["RunId"] == run) for run in range(3)}
    assert len(curves) == 3


def test_rng_is_a_number_a_generator_or_chance_and_can_be_repeated():
    town = rv.Scenario(city={"size": 3000}, parameters="abm-ari", days=20, seed=4)
    first, again, other = (total(rv.CityModel(town, rng=np.random.default_rng(n))) for n in (7, 7, 8))
    assert first == again != other
    assert total(rv.CityModel(town)) == total(rv.CityModel(town, rng=4))
    unseeded = rv.CityModel(town, rng=None)
    assert total(unseeded) == total(rv.CityModel(town, seed=unseeded.setup.seed))
    with pytest.raises(rv.InputError, match="only one"):
        rv.CityModel(town, rng=1, seed=2)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_goes_on_alike_and_apart(engine, clone):
    vaccine = rv.Vaccination(coverage=0.5, efficacy={"RV": {"infection": 0.9}}, end="2022-08-14")
    keys = {"city": {"size": 3000}, "days": 16, "engine": engine, "interventions": [vaccine]}
    model = rv.CityModel(**keys, threads=2 if engine == "fast" else 1)
    model.run_for(8)
    twin, changed = clone(model), clone(model)
    changed.infect(np.flatnonzero(changed.is_free(np.arange(500))), "RV")
    assert total(changed) != total(twin) == total(model) == total(rv.CityModel(**keys))
    assert len(twin.datacollector.get_model_vars_dataframe()) == 16


def test_an_error_in_a_users_class_keeps_its_traceback():
    class Faulty(rv.FluA):
        def shedding(self, day, incubation, illness, symptomatic):
            return float("a lot")

    with pytest.raises(ValueError, match="could not convert") as caught:
        rv.Scenario(viruses=[Faulty])
    assert not isinstance(caught.value, rv.InputError) and caught.traceback[-1].name == "shedding"
