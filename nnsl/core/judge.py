"""Whether an output is wrong. The answer comes from the conformance suite's own C++ judge."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from nnsl_native import core

from nnsl.core.tensors import Array, TensorType


class Tolerance(NamedTuple):
    """How far an element may be from its expected value: the sum of three terms.

    They are `absolute`, `relative` times that value, and `of_largest` times the tensor's largest
    value. Quantized values are compared as they are stored, so their tolerance is in steps.
    """

    absolute: float = 0.0
    relative: float = 0.0
    of_largest: float = 0.0


@dataclass(frozen=True)
class Deviation:
    """How far a tensor is from what was expected.

    `difference` is the largest difference of an element, and `ratio` the largest multiple of the
    tolerance. Both are infinite if the shapes differ, or a NaN or an infinity does not match.
    `cosine` and `snr`, the signal-to-noise ratio in dB, are those of the real values, if measured.
    """

    difference: float
    ratio: float
    cosine: float | None = None
    snr: float | None = None

    @property
    def is_wrong(self) -> bool:
        """Whether any element is outside the tolerance."""
        return self.ratio > 1


def layer_tolerance(type: TensorType, *, relaxed: bool = False, steps: int = 1) -> Tolerance:
    """Return the tolerance for one layer of a real model. Quantized values may be `steps` off."""
    return Tolerance(*core.layer_tolerance(type.code, type.scale, relaxed, steps))


def judge(type: TensorType, actual: Array, expected: Array, tolerance: Tolerance) -> Deviation:
    """Compare the values of a tensor with the expected ones. Both must have its element type."""
    if actual.shape != expected.shape:
        return Deviation(math.inf, math.inf)
    stored = (each.astype(type.dtype, casting="no", copy=False) for each in (actual, expected))
    actual_bytes, expected_bytes = (each.tobytes() for each in stored)
    return Deviation(*core.judge(type.code, actual_bytes, expected_bytes, tolerance))
