"""Who takes part in an intervention. The same people do in every arm of a comparison."""

import numpy as np

from respvirus.compute.jit import kernel
from respvirus.compute.keys import Key, first_uniform, subkey


def uniforms(people: np.ndarray, key: Key) -> np.ndarray:
    """A number between 0 and 1 for each person, which depends on the key and on nobody else."""
    numbers = np.empty(people.size)
    _fill(people, key, numbers)
    return numbers


def random_share(people: np.ndarray, share: float, key: Key) -> np.ndarray:
    """That share of the people, in a random order. A larger share begins with the same people."""
    ranked = np.empty(people.size, np.uint64)
    _rank(people, key, ranked)
    count = int(share * people.size + key / 2**64)  # right on average, where people are few
    if count < ranked.size:
        ranked.partition(count)
    ranked[:count].sort()
    return ranked[:count].astype(np.uint32).view(np.int32)


@kernel
def _fill(people: np.ndarray, key: Key, numbers: np.ndarray) -> None:
    for i in range(people.size):
        numbers[i] = first_uniform(subkey(key, people[i]))


@kernel
def _rank(people: np.ndarray, key: Key, ranked: np.ndarray) -> None:
    for i in range(people.size):
        ranked[i] = subkey(key, people[i]) << np.uint64(32) | np.uint64(people[i])
