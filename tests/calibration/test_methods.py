"""One contract for every search, and each of the paper's against its definition."""

import math

import numpy as np
import pytest
from scipy.special import logit

from calibration import minimize
from calibration.methods import METHODS, choose_method
from calibration.methods.blocks import Blocks
from calibration.search import Objective, Outcome, Problem, Structure
from respvirus import InputError
from respvirus.executor import open_executor

BOUNDS = [(-2, 3), (10, 50), (1e-4, 2e-4)]
LOW, HIGH = np.transpose(BOUNDS)
LOWEST = np.array([0.5, 41, 1.3e-4])
QUICK = {"surrogate": {"rounds": 15, "rate": 0.3, "steps": 25, "chains": 4}}
each_method = pytest.mark.parametrize("method", METHODS)


def bowl(x):
    return 100 * float((((x - LOWEST) / (HIGH - LOW)) ** 2).sum())


def search(method, function=bowl, bounds=BOUNDS, **given):
    return minimize(function, bounds, method=method, **{"options": QUICK.get(method), "workers": 1} | given)


def points(found):
    return np.array([trial.run.point for trial in found.trials])


@each_method
def test_it_finds_the_minimum_within_the_bounds(method):
    found = search(method, budget=160)
    assert bowl(found.point) < (2.5 if method in ("hypercube", "surrogate") else 0.5)  # 30 on average
    assert ((points(found) >= LOW) & (points(found) <= HIGH)).all()


@each_method
@pytest.mark.parametrize("budget", [1, 2, 7, 43])
def test_it_spends_exactly_its_budget(method, budget):
    calls = []
    found = search(method, lambda x: calls.append(x) or bowl(x), budget=budget)
    assert len(calls) == budget
    assert [trial.run.number for trial in found.trials] == list(range(1, budget + 1))


@each_method
def test_the_seed_decides_the_path(method):
    one, same, other = (points(search(method, budget=30, seed=seed)) for seed in (1, 1, 2))
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)


@each_method
def test_it_begins_at_the_start_even_on_a_bound(method):
    found = search(method, budget=20, start=[-2, 20, 2e-4])
    assert found.trials[0].run.point == pytest.approx([-2, 20, 2e-4])
    assert np.isfinite(points(found)).all()


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"hypercube"}))
def test_it_stops_at_the_target(method):
    found = search(method, budget=400, target=3)
    assert len(found.trials) < 400
    assert bowl(found.point) <= 3


@each_method
def test_it_goes_on_past_failures(method, caplog):
    def brittle(x):
        if x[1] < 31:  # the middle too
            raise ZeroDivisionError("too low")
        return math.nan if x[0] > 2 else bowl(x)

    found = search(method, brittle, budget=120, start=[0, 30, 1.5e-4])
    assert len(found.trials) == 120
    assert found.trials[0].error == "ZeroDivisionError: too low"
    assert brittle(found.point) < 6
    assert caplog.text.count("failed with") == 1


@each_method
def test_it_says_so_if_everything_fails(method):
    with pytest.raises(InputError, match="all 25 trials failed, the first with a loss of inf"):
        search(method, lambda x: math.inf, budget=25)


@each_method
def test_it_survives_a_flat_function_of_one_argument(method):
    assert 0 <= search(method, lambda x: -3.0, [(0, 1)], budget=30).point[0] <= 1


def paths(executor):
    problem = Problem(lambda run: Outcome(bowl(run.point) + run.seed % 7), LOW, HIGH)
    for name in METHODS:
        objective = Objective(problem, 30, executor=executor)
        chains = {"chains": 3} if name in ("mcmc", "metropolis") else None
        yield objective.search(choose_method(name, QUICK.get(name, chains))).tolist()
        yield [trial.loss for trial in objective.trials]


def test_workers_change_nothing():
    with open_executor(1) as one, open_executor(2) as two:
        assert list(paths(one)) == list(paths(two))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # Dask's, as it shuts down
def test_a_cluster_changes_nothing():
    pytest.importorskip("distributed")
    from distributed import LocalCluster

    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        open_executor(scheduler=cluster.scheduler_address) as many,
        open_executor(1) as one,
    ):
        assert list(paths(one)) == list(paths(many))


def test_a_runaway_trial_is_stopped_and_recorded():
    def function(run):
        while run.number == 2:
            pass
        return Outcome(1.0)

    objective = Objective(Problem(function, LOW, HIGH), 3, trial_seconds=0.5)
    objective.search(choose_method("hypercube"))
    assert [trial.error for trial in objective.trials] == ["", "no result after 0.5 s.", ""]


def test_a_hypercube_has_one_point_in_every_slice():
    slices = ((points(search("hypercube", budget=50)) - LOW) / (HIGH - LOW) * 50).astype(int)
    assert (np.sort(slices, axis=0) == np.arange(50)[:, None]).all()


def chain(method, losses, dimensions=400, **given):
    """Logits of a chain that is told these losses. In so many dimensions, a step shows where it came from."""
    told = iter(losses)
    found = search(method, lambda x: next(told), [(0, 1)] * dimensions, budget=len(losses), **given)
    return logit(points(found))


def origins(logits):
    return [int(((logits[:i] - logits[i]) ** 2).sum(axis=1).argmin()) for i in range(1, len(logits))]


def test_mcmc_steps_have_the_papers_variance():
    logits = chain("mcmc", range(0, -30, -1), start=[0.5] * 400)
    assert np.diff(logits, axis=0).var() == pytest.approx(0.1, rel=0.05)


def test_mcmc_accepts_only_a_new_lowest_or_after_ten_rejections():
    losses = [5, 4, *[9] * 10, 8, 7, 3, 6]
    assert origins(chain("mcmc", losses)) == [0, *[1] * 11, 12, 12, 14]


def test_metropolis_accepts_by_the_likelihood_ratio():
    # Each proposal is worse than the chain's point by ln 4, whichever that is.
    rng, method = np.random.default_rng(0), choose_method("metropolis")
    bars = method.bar(np.full(20_000, 7.0), np.zeros(20_000), rng)
    assert (7 + math.log(4) < bars).mean() == pytest.approx(0.25, abs=0.01)
    assert origins(chain("metropolis", [0, *[9e3] * 11, 8e3, 7e3])) == [*[0] * 11, 11, 12]


def test_particles_start_at_rest_from_the_best_of_the_design():
    found = search("pso", budget=120, options={"design": 100})
    design, moved = points(found)[:100], points(found)[100:]
    ranked = design[np.argsort([trial.loss for trial in found.trials[:100]])[:20]]
    assert np.array_equal(moved[0], ranked[0])
    pulls = (moved - ranked)[1:] / (ranked[0] - ranked[1:])  # c₂ r₂, drawn for each component
    assert 0 < pulls.min() < 0.05 and 0.45 < pulls.max() < 0.5
    assert np.unique(pulls).size == pulls.size


def test_the_surrogate_improves_on_its_design():
    losses = [trial.loss for trial in search("surrogate", budget=100).trials]
    assert np.median(losses[50:]) < np.median(losses[:50]) / 5


def test_the_papers_hyperparameters_are_the_defaults():
    surrogate, swarm = choose_method("surrogate"), choose_method("pso")
    assert (surrogate.depth, surrogate.rounds, surrogate.rate) == (10, 150, 0.1)
    assert (swarm.particles, swarm.inertia, swarm.own_pull, swarm.swarm_pull) == (20, 0.5, 0.5, 0.5)
    slices = (points(search("pso", lambda x: 0, [(0, 1)], budget=2100))[:1000, 0] * 1000).astype(int)
    assert sorted(slices) == list(range(1000))


def test_the_default_method_uses_blocks_to_fit_many_noisy_parameters_in_few_runs():
    weeks, truth = np.linspace(0, 1, 20), np.linspace(0.2, 0.8, 13)

    def curves(x):  # six waves, each with a size and a time, and one shared width
        return 100 * np.exp(3 * x[1::2, None] - ((weeks - x[2::2, None]) / (0.15 + 0.2 * x[0])) ** 2)

    def losses(_, outputs):
        return np.abs(outputs - curves(truth)).sum(axis=(1, 2)) / curves(truth).sum()

    def function(run):
        outputs = np.random.default_rng(run.seed).poisson(curves(run.point) * run.effort) / run.effort
        return Outcome(losses(None, outputs[None])[0], outputs)

    structure = Structure([[i, i + 1] for i in range(1, 13, 2)], losses)
    objective = Objective(
        Problem(function, np.zeros(13), np.ones(13), structure=structure, least_effort=0.1), 160
    )
    assert objective.search(choose_method("blocks")) == pytest.approx(truth, abs=0.03)
    efforts = [trial.run.effort for trial in objective.trials]
    assert efforts == sorted(efforts) and set(efforts) == {0.1, 0.25, 1}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "mcmk"}, "Did you mean 'mcmc'"),
        ({"method": "pso", "options": {"particle": 3}}, "pso: unknown key 'particle'. Did you mean"),
        ({"method": "pso", "options": {"design": 5}}, "20 particles need"),
        ({"bounds": [(1, 1)]}, "bounds: "),
        ({"start": [9, 20, 1e-4]}, "start: "),
    ],
)
def test_bad_input(given, message):
    with pytest.raises(InputError, match=message):
        minimize(bowl, **{"bounds": BOUNDS} | given)


@pytest.mark.parametrize("size", [1, 8])
def test_blocks_leaves_a_start_that_only_seemed_near(size):
    def losses(_, outputs):
        return np.abs(outputs - np.exp(2 * 0.7)).sum(axis=(1, 2))

    def curves(run):
        outputs = np.exp(2 * run.point)[:, None]
        return Outcome(float(losses(None, outputs[None])[0]), outputs)

    structure = Structure([[i] for i in range(size)], losses)
    problem = Problem(curves, *np.outer([0, 1, 0.3], np.ones(size)), structure=structure, starts_near=True)
    winner = Objective(problem, budget=40 if size == 1 else 120).search(Blocks())
    assert np.abs(winner - 0.7).max() < 0.12


def test_direct_parameters_make_up_for_a_samples_bias():
    """The first sets a count, which is a fifth higher at full size. The second is the share reported."""

    def losses(points, outputs):
        return np.abs(points[:, 1] * outputs[:, 0, 0] - 60)

    def function(run):
        outputs = np.array([[run.point[0] * (1.2 if run.final else 1)]])
        return Outcome(losses(run.point[None], outputs[None]).item(), outputs)

    structure = Structure([[0]], losses, direct=[1])
    objective = Objective(Problem(function, np.array([50, 0.1]), np.array([200, 1]), structure=structure), 0)
    assert objective.adjust(np.array([100, 0.6]), 2) == pytest.approx([100, 0.5], abs=1e-3)
    assert [(trial.run.final, trial.run.stage) for trial in objective.trials] == [(True, "full size")] * 2
