"""Dynamic Bayesian networks learned from time series."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dbn_learning.learner import ConvergenceWarning, DBNLearner
    from dbn_learning.model import DynamicNetwork

__all__ = ["ConvergenceWarning", "DBNLearner", "DynamicNetwork"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, since every `respvirus` command imports this package.
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{'model' if name == 'DynamicNetwork' else 'learner'}"), name)
