"""The learner, in the manner of a scikit-learn estimator."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from dbn_learning import results
from dbn_learning.bootstrap import block_length, bootstrap
from dbn_learning.choices import LINE_SEARCHES, METHODS, NODES, SCORES, choose, real_number, whole_number
from dbn_learning.constraints import Arcs, make_rules
from dbn_learning.fitting import Fitting
from dbn_learning.model import DynamicNetwork
from dbn_learning.optimizers import OPTIMIZERS
from dbn_learning.sequences import MAX_CELLS, Data, Sequences, learnable
from dbn_learning.structural_em import learn_networks
from dbn_learning.structure import Settings
from dbn_learning.variables import MAX_STATES, Bins
from respvirus.io import InputError, suggest
from respvirus.io.progress import announce_compilation
from respvirus.io.provenance import Stopwatch

MAX_COLUMNS, MAX_ALL_STATES = 2000, 10_000
"""The most variables, and the most of their states, each times (lags + 1)."""

MIN_TRANSITIONS = 10

_thread_pools = cache(ThreadpoolController)


class ConvergenceWarning(UserWarning):
    """An optimiser stopped short of its tolerance."""


@dataclass(kw_only=True, eq=False)
class DBNLearner:
    """Learns a dynamic Bayesian network from a table with `sequence`, `time` and a column for each variable.

    `fit` sets `model_`, `arcs_`, `networks_` (each one's size and score), `notes_`, `effort_`, `seconds_`
    and `settings_`; also `confidence_` after a bootstrap, and `blankets_` after the paper's method.
    """

    method: str = "iterated"
    """iterated, paper, hill-climbing, or fixed: only the `required` arcs."""
    criterion: str = "bic"
    """The score of a graph: bic, aic or log-likelihood."""
    nodes: str | None = None
    """table, logit, or auto: whichever scores better. By default auto for `iterated`, and otherwise table."""
    optimizer: str | None = None
    """By default BFGS. Naming one, or a line search, with nodes="table" has the tables fitted by it."""
    line_search: str | None = None
    """The weak (default) or strong Wolfe conditions."""
    alpha: float | None = None
    """The level of the paper's independence tests; by default 0.05."""
    lags: int = 1
    max_parents: int | None = None
    required: Arcs = ()
    """Arcs as (parent, lag, child)."""
    forbidden: Arcs = ()
    """Likewise, where "*" stands for any variable or lag."""
    drivers: Sequence[str] = ()
    """Outside variables, which get no parents."""
    ignore: Sequence[str] = ()
    bins: int | Mapping[str, Bins] | None = None
    """A number of equally full bins for all numeric columns; or, by column, such a number or the edges."""
    step: float | None = None
    """The time between slices, in days for dates. By default the shortest in the data."""
    prior: float = 1.0
    """Observations added to each row of a table; 0 gives maximum likelihood. Scores do not use them."""
    bootstrap: int = 0
    """Replicates for the confidence in each arc."""
    block: int | None = None
    """Resample blocks of this many transitions, and not sequences. Automatic where sequences are few."""
    threads: int | None = None
    seed: int = 0

    def fit(self, data: Data, y: None = None) -> Self:
        """Learn from a DataFrame or a file."""
        settings, stopwatch = self._settings(), Stopwatch()
        with stopwatch.phase("read"):
            sequences = learnable(
                data,
                ignore=_names(self.ignore),
                drivers=_names(self.drivers),
                bins=self._bins(),
                step=self.step,
            )
        _check_size(sequences, self.lags)
        rules = make_rules(sequences.variables, self.lags, self.required, self.forbidden, self.max_parents)
        fitting = Fitting(sequences, rules, settings, sequences.windows(self.lags), stopwatch=stopwatch)
        if len(fitting.rows[-1]) < MIN_TRANSITIONS:
            raise InputError(
                f"Learning takes at least {MIN_TRANSITIONS} runs of {self.lags + 1} consecutive slices, "
                f"and in steps of {sequences.step} the data have {len(fitting.rows[-1])}. "
                "Check `time`, `step` and `lags`."
            )
        fitting.check_required()
        block, tally = block_length(fitting, self.block), None
        # The matrices are small, and their sums must not depend on the number of threads.
        with _thread_pools().limit(limits=1, user_api="blas"), announce_compilation("the network learner"):
            graphs, networks = learn_networks(fitting)
            if self.bootstrap:
                with stopwatch.phase("bootstrap"):
                    tally = bootstrap(fitting, self.bootstrap, block)

        self.model_ = DynamicNetwork(sequences.variables, tuple(networks), sequences.step)
        self.arcs_ = results.arcs_table(fitting, graphs, tally)
        self.networks_ = results.networks_table(fitting, graphs, networks)
        self.confidence_ = results.confidence_table(fitting, tally) if tally else None
        self.blankets_ = results.blankets_table(fitting, graphs) if settings.method == "paper" else None
        self.settings_, self.effort_, self.seconds_ = settings, fitting.effort, stopwatch.seconds
        self.sequences_, self.notes_ = len(sequences.labels), results.data_notes(fitting)
        if tally:
            units = f"blocks of {block} transitions" if block else "whole sequences"
            self.notes_.append(f"Confidence comes from {self.bootstrap:,} replicates that resample {units}.")
        for reason, count in fitting.effort.failures.items():
            self.notes_.append(
                f"{settings.optimizer} did not converge in {count:,} of {fitting.effort.fits:,} fits: "
                f"{reason}. Their scores may be too low. Try another optimizer or line search."
            )
            warnings.warn(self.notes_[-1], ConvergenceWarning, stacklevel=2)
        return self

    def score(self, data: Data, y: None = None) -> float:
        """The log-likelihood of held-out data."""
        if not hasattr(self, "model_"):
            raise InputError("Call `fit` before `score`.")
        return self.model_.score(data, seed=self.seed)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.get_params():
                raise InputError(f"There is no option '{name}'. {suggest(name, self.get_params())}")
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        # Inheriting from BaseEstimator would add a second to every start.
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()

    def _bins(self) -> int | Mapping[str, Bins] | None:
        if self.bins is None or isinstance(self.bins, Mapping):
            return self.bins
        return whole_number("bins", self.bins, 2, MAX_STATES)

    def _settings(self) -> Settings:
        method, score = choose("method", self.method, METHODS), choose("score", self.criterion, SCORES)
        nodes = choose("kind of node", self.nodes or ("auto" if method == "iterated" else "table"), NODES)
        whole_number("lags", self.lags, 1, 100)
        whole_number("bootstrap", self.bootstrap, 0, 100_000)
        if self.step is not None:
            real_number("step", self.step, 1e-9, 1e15)
        if self.max_parents is not None:
            whole_number("max_parents", self.max_parents, 0)
        elif score == "log-likelihood" and method in ("iterated", "hill-climbing"):
            raise InputError("Every arc raises the log-likelihood, so this score needs `max_parents`.")
        if self.block is not None and whole_number("block", self.block, 1) and not self.bootstrap:
            raise InputError("`block` applies to the bootstrap. Set `bootstrap` to a number of replicates.")
        if self.alpha is not None and method != "paper":
            raise InputError("`alpha` applies to the independence tests of the method 'paper' alone.")
        return Settings(
            method=method,
            criterion=score,
            nodes=nodes,
            optimizer=choose("optimizer", self.optimizer or "bfgs", OPTIMIZERS),
            line_search=choose("line search", self.line_search or "weak", LINE_SEARCHES),
            fit_tables=method == "paper" or (nodes == "table" and bool(self.optimizer or self.line_search)),
            alpha=0.05 if self.alpha is None else real_number("alpha", self.alpha, 1e-12, 0.5),
            prior=real_number("prior", self.prior, 0, 1e6),
            seed=whole_number("seed", self.seed, 0),
            threads=cpu_count() if self.threads is None else whole_number("threads", self.threads, 1, 1024),
        )


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _check_size(data: Sequences, lags: int) -> None:
    for what, count, limit in (
        ("variables", len(data.variables), MAX_COLUMNS),
        ("states", sum(len(variable.states) for variable in data.variables), MAX_ALL_STATES),
        ("values", data.codes.size, MAX_CELLS),
    ):
        if count * (lags + 1) > limit:
            raise InputError(
                f"The data have {count:,} {what}, and with lags={lags} the limit is {limit // (lags + 1):,}. "
                "Name some columns in `ignore`, or lower `lags`."
            )
