"""Dynamic Bayesian networks learned from time series."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["ConvergenceWarning", "DBNLearner", "DynamicNetwork"]

if TYPE_CHECKING:
    from dbn_learning.learner import ConvergenceWarning, DBNLearner
    from dbn_learning.model.network import DynamicNetwork
else:
    # Names load on first use, since every `respvirus` command imports this package. Type checkers do not
    # see this function, so they still catch a misspelt name.
    def __getattr__(name: str) -> type:
        if name not in __all__:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        module = "model.network" if name == "DynamicNetwork" else "learner"
        return getattr(import_module(f"{__name__}.{module}"), name)
