import numpy as np
import pytest
from scipy import optimize
from scipy.special import log_softmax, xlogy

from dbn_learning.categorical.counting import Counts
from dbn_learning.categorical.likelihood import RIDGE, Fitter, Softmax
from dbn_learning.optimizers import OPTIMIZERS, Problem, minimize
from dbn_learning.optimizers.line_search import wolfe_step
from respvirus.io import InputError

every_optimizer = pytest.mark.parametrize("optimizer", OPTIMIZERS)
both_searches = pytest.mark.parametrize("line_search", ["weak", "strong"])


def least_squares(residuals, jacobian):
    def gradient(x):
        return jacobian(x).T @ residuals(x)

    def hessian(x):
        matrix = optimize.approx_fprime(x, gradient)
        return (matrix + matrix.T) / 2

    return Problem(lambda x: (residuals(x) @ residuals(x) / 2, gradient(x)), hessian, jacobian)


POWERS = np.array([1, 2, 3])
TIMES = np.linspace(0, 2, 9)
DECAY = 2 * np.exp(-1.3 * TIMES) + 0.05 * np.cos(7 * TIMES)
FUNCTIONS = {
    "rosenbrock": (
        least_squares(
            lambda x: np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]]),
            lambda x: np.array([[-20 * x[0], 10], [-1, 0]]),
        ),
        [-1.2, 1],
    ),
    "beale": (
        least_squares(
            lambda x: np.array([1.5, 2.25, 2.625]) - x[0] * (1 - x[1] ** POWERS),
            lambda x: np.column_stack([x[1] ** POWERS - 1, x[0] * POWERS * x[1] ** (POWERS - 1)]),
        ),
        [1, 0],
    ),
    "decay with residuals left": (
        least_squares(
            lambda x: x[0] * np.exp(x[1] * TIMES) - DECAY,
            lambda x: np.column_stack([np.exp(x[1] * TIMES), x[0] * TIMES * np.exp(x[1] * TIMES)]),
        ),
        [1, 0],
    ),
}


@every_optimizer
@both_searches
@pytest.mark.parametrize("name", FUNCTIONS)
def test_standard_functions_agree_with_scipy(name, optimizer, line_search):
    problem, start = FUNCTIONS[name]
    expected = optimize.minimize(problem.evaluate, start, jac=True, tol=1e-9)
    found = minimize(problem, start, optimizer, line_search=line_search)
    assert found.converged
    assert found.x == pytest.approx(expected.x, abs=1e-4)
    assert found.value == pytest.approx(expected.fun, abs=1e-9)


@every_optimizer
@both_searches
def test_a_table_reaches_its_closed_form(optimizer, line_search):
    rng = np.random.default_rng(0)
    counts = np.floor(rng.lognormal(2, 2.5, (70, 4)))  # two blocks, with empty and huge cells
    counts[0] = [0, 9, 0, 0]
    fitter = Fitter(optimizer, line_search)
    expected = xlogy(counts, counts / counts.sum(1, keepdims=True).clip(1)).sum()
    assert fitter.table(counts) == pytest.approx(expected, abs=1e-3)
    assert not fitter.effort.failures
    assert fitter.effort.iterations > fitter.effort.fits > 1


@every_optimizer
def test_a_logit_agrees_with_scipy(optimizer):
    combinations = np.argwhere(np.ones((3, 2)))
    counts = np.array([[90, 9, 1], [70, 30, 8], [9, 20, 5], [5, 11, 14], [4, 2, 30], [0, 1, 25]], float)

    def log_shares(x):
        effects = np.pad(x.reshape(4, 2), [(0, 0), (1, 0)])
        design = np.column_stack([np.ones(6), np.eye(3)[combinations[:, 0], 1:], combinations[:, 1]])
        return log_softmax(design @ effects, axis=1)

    best = optimize.minimize(lambda x: RIDGE * x @ x / 2 - (counts * log_shares(x)).sum(), np.zeros(8))
    fit = Fitter(optimizer).logit(combinations, counts, np.array([3, 2]))
    assert fit.log_likelihood == pytest.approx((counts * log_shares(best.x)).sum(), abs=5e-3)


def test_hessian_and_jacobian_of_the_likelihood_match_finite_differences():
    counts = np.array([[5.0, 2, 0], [1, 7, 3]])
    slots = np.array([[-1, 0, 1], [-1, -1, -1], [-1, 2, 3]])
    model = Softmax(counts, np.array([[0, 1], [0, 2]]), slots, np.array([1, 0.5, 2, 1]), 0.0)
    x = np.array([0.3, -0.4, 0.2, 0.1])

    def residuals(x):
        model.loss(x)
        expected = model.shares * counts.sum(1, keepdims=True)
        deviance = 2 * (xlogy(counts, counts / expected) - counts + expected)
        return np.sqrt(deviance).ravel()

    assert model.hessian(x) == pytest.approx(optimize.approx_fprime(x, lambda x: model.loss(x)[1]), abs=1e-5)
    numeric = optimize.approx_fprime(x, residuals)
    assert model.jacobian(x).T @ model.jacobian(x) == pytest.approx(numeric.T @ numeric, abs=1e-4)


@pytest.mark.parametrize("optimizer", ["broyden", "dfp", "bfgs", "l-bfgs"])
def test_quasi_newton_updates_meet_the_secant_equation(optimizer):
    rng = np.random.default_rng(1)
    method = OPTIMIZERS[optimizer](None, 4)
    for s in rng.normal(size=(3, 4)):
        y = s * [1, 2, 5, 9]
        method.update(s, y)
        assert method.direction(s, y) == pytest.approx(-s)


def test_newton_takes_one_step_on_a_quadratic():
    matrix = np.array([[3.0, 1], [1, 200]])
    problem = Problem(lambda x: (x @ matrix @ x / 2, matrix @ x), lambda x: matrix)
    assert minimize(problem, [5, -3], "newton").iterations == 1


def test_only_the_strong_conditions_refuse_a_step_far_past_the_minimum():
    def step(length, strong):
        direction = np.array([-length])
        evaluate = lambda x: (x @ x / 2, x)  # noqa: E731
        return wolfe_step(evaluate, np.ones(1), direction, 0.5, -length, curvature=0.5, strong=strong)[0][0]

    assert step(1.9, strong=False) == pytest.approx(-0.9)
    assert abs(step(1.9, strong=True)) <= 0.5
    assert step(0.001, strong=False) <= 0.5


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (FUNCTIONS["rosenbrock"][0], "limit of 3 iterations"),
        (Problem(lambda x: (x.sum(), np.ones(2))), "line search"),
        (Problem(lambda x: (np.nan, x)), "not finite"),
    ],
)
def test_failure_is_reported(problem, reason):
    result = minimize(problem, [-1.2, 1], max_iterations=3)
    assert not result.converged
    assert reason in result.failure


def test_newton_says_what_it_lacks():
    with pytest.raises(InputError, match="hessian"):
        minimize(Problem(lambda x: (x @ x, 2 * x)), [1.0], "newton")


@every_optimizer
def test_a_logit_of_nearly_collinear_parents_converges(optimizer):
    rng = np.random.default_rng(0)
    columns = np.clip(rng.integers(6, size=5000) + rng.normal(0, 0.4, (4, 5000)).round(), 0, 5)
    _, combinations, counts = Counts(columns).family(0, (1, 2, 3))
    fitter = Fitter(optimizer)
    found, expected = (f.logit(combinations, counts, np.array([6, 6, 6])) for f in (fitter, Fitter("newton")))
    assert not fitter.effort.failures
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, abs=0.01)
