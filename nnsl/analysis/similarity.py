"""How alike two tensors are as a whole, in the measures that other tools report too."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from nnsl.core.model import Array, TensorType


@dataclass(frozen=True)
class Similarity:
    """Sums over the real values of a seen and an expected tensor. Adding two pools their elements.

    A NaN or an infinity that matches is left out. One that does not match, or another shape, makes
    `largest` infinite. `largest` is the largest error, and `total` the sum of the errors' sizes.
    """

    count: int = 0
    largest: float = 0.0
    total: float = 0.0
    error_energy: float = 0.0
    seen_energy: float = 0.0
    expected_energy: float = 0.0

    @staticmethod
    def of(type: TensorType, seen: Array, expected: Array) -> Similarity:
        """Measure the stored values of a tensor against the expected ones."""
        if seen.shape != expected.shape:
            return Similarity(expected.size, math.inf, math.inf, math.inf)
        ours, theirs = (type.dequantize(each).astype(np.float64) for each in (seen, expected))
        is_finite = np.isfinite(ours) & np.isfinite(theirs)
        if not is_finite.all():
            if not np.array_equal(ours[~is_finite], theirs[~is_finite], equal_nan=True):
                return Similarity(expected.size, math.inf, math.inf, math.inf)
            ours, theirs = ours[is_finite], theirs[is_finite]
        errors = np.abs(ours - theirs)
        energies = (float(np.square(each).sum()) for each in (errors, ours, theirs))
        return Similarity(errors.size, float(errors.max(initial=0)), float(errors.sum()), *energies)

    def __add__(self, other: Similarity) -> Similarity:
        return Similarity(
            self.count + other.count,
            max(self.largest, other.largest),
            self.total + other.total,
            self.error_energy + other.error_energy,
            self.seen_energy + other.seen_energy,
            self.expected_energy + other.expected_energy,
        )

    @property
    def mean(self) -> float:
        """The mean size of an error."""
        return self.total / max(self.count, 1)

    @property
    def rms(self) -> float:
        """The root of the mean squared error."""
        return math.sqrt(self.error_energy / max(self.count, 1))

    @property
    def cosine(self) -> float:
        """The cosine of the angle between the two. It is 0 if only one of them is all zeros."""
        if not self.error_energy:
            return 1.0
        norms = math.sqrt(self.seen_energy) * math.sqrt(self.expected_energy)
        if not norms or math.isinf(self.error_energy):
            return 0.0
        product = (self.seen_energy + self.expected_energy - self.error_energy) / 2
        return min(max(product / norms, -1.0), 1.0)

    @property
    def snr(self) -> float:
        """The ratio of the expected values' energy to the errors', in dB."""
        if not self.error_energy:
            return math.inf
        ratio = self.expected_energy / self.error_energy
        return 10 * math.log10(ratio) if ratio else -math.inf
