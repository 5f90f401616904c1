"""Line-search optimisers behind one interface: `minimize(Problem(...), start, "bfgs")`.

Numbers of equations and algorithms refer to Nocedal and Wright, Numerical Optimization, 2nd edition.
"""

from dbn_learning.optimizers.driver import OPTIMIZERS, Minimum, minimize
from dbn_learning.optimizers.method import Method, Problem

__all__ = ["OPTIMIZERS", "Method", "Minimum", "Problem", "minimize"]
