"""Random numbers keyed by seed, purpose, day and person, so that no draw depends on the order of work.

The mixing function is SplitMix64's (Steele, Lea and Flood, 2014). All arithmetic stays in uint64.
"""

import hashlib
from typing import Any

import numpy as np
from numpy import int64, uint64

from respvirus.compute.jit import helper, kernel

type Key = Any  # 64 random bits


def name_key(*parts: object) -> uint64:
    """A key made in Python, from a seed and names."""
    return uint64(int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()))


@helper
def subkey(key: Key, number: Any) -> Key:
    x = uint64(key) + uint64(int64(number)) * uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@helper
def first_uniform(key: Key) -> float:
    """A key holds two independent numbers, each strictly between 0 and 1."""
    return (int64(key >> uint64(32)) + 0.5) * 2.0**-32


@helper
def second_uniform(key: Key) -> float:
    return (int64(key & uint64(0xFFFFFFFF)) + 0.5) * 2.0**-32


def uniforms(people: np.ndarray, key: Key) -> np.ndarray:
    """A number between 0 and 1 for each person, which depends on the key and on nobody else."""
    numbers = np.empty(people.size)
    _fill(people, key, numbers)
    return numbers


@kernel
def _fill(people: np.ndarray, key: Key, numbers: np.ndarray) -> None:
    for i in range(people.size):
        numbers[i] = first_uniform(subkey(key, people[i]))
