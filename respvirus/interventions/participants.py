"""Who takes part in an intervention. The same people do in every arm of a comparison."""

import numpy as np

from respvirus.compute.jit import kernel
from respvirus.compute.keys import Key, subkey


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
def _rank(people: np.ndarray, key: Key, ranked: np.ndarray) -> None:
    for i in range(people.size):
        ranked[i] = subkey(key, people[i]) << np.uint64(32) | np.uint64(people[i])
