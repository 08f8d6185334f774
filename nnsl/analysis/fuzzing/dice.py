"""The fuzzer's random choices. One seed gives the same choices on every machine."""

import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from nnsl.core.model import Array

T = TypeVar("T")

# Drivers choose kernels by whether a size is 1, or a multiple of their vector width.
_ODD_SIZES = (1, 1, 1, 2, 2, 3, 3, 5, 6, 7, 9, 10, 13, 17, 33)
_ALIGNED_SIZES = (4, 4, 4, 8, 8, 8, 12, 16, 16, 24, 32, 32, 48, 64)


class Dice:
    """A seeded source of choices and of arrays.

    It uses only `random.random` and NumPy's RandomState, whose sequences never change.
    """

    def __init__(self, seed: int) -> None:
        self._next = random.Random(seed).random
        self.arrays = np.random.RandomState(self.below(2**32))

    def below(self, end: int) -> int:
        """Return an integer from 0 to below `end`."""
        return int(self._next() * end)

    def between(self, low: float, high: float) -> float:
        """Return a real number from `low` to `high`."""
        return low + self._next() * (high - low)

    def chance(self, probability: float) -> bool:
        """Return True with this probability."""
        return self._next() < probability

    def pick(self, *choices: T) -> T:
        """Return one of the arguments."""
        return choices[self.below(len(choices))]

    def weighted(self, weights: Mapping[T, float]) -> T:
        """Return a key, with a probability in proportion to its value."""
        left = self._next() * sum(weights.values())
        for key, weight in weights.items():
            left -= weight
            if left < 0:
                return key
        return next(iter(weights))

    def shuffled(self, items: Sequence[T]) -> list[T]:
        """Return the items in a random order."""
        return sorted(items, key=lambda _: self._next())

    def size(self) -> int:
        """Return a size for an axis."""
        return self.pick(*self.pick(_ODD_SIZES, _ALIGNED_SIZES))

    def divisor(self, number: int) -> int:
        """Return a number that divides `number`, and is 1 only if there is no other."""
        return self.pick(*[each for each in range(2, number + 1) if number % each == 0] or [1])

    def normal(self, shape: Sequence[int], deviation: float = 1) -> Array:
        """Return normally distributed numbers around 0."""
        return np.asarray(self.arrays.standard_normal(tuple(shape)) * deviation)

    def uniform(self, shape: Sequence[int], low: float, high: float) -> Array:
        """Return evenly distributed numbers."""
        return np.asarray(self.arrays.uniform(low, high, tuple(shape)))

    def integers(self, shape: Sequence[int], low: int, end: int) -> Array:
        """Return int32 values from `low` to below `end`."""
        return np.asarray(self.arrays.randint(low, end, tuple(shape)), np.int32)
