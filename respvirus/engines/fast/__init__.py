"""The fast engine: numba kernels over arrays, whose work follows infections and not people."""
