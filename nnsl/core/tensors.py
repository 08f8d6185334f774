"""The types of NNAPI's operands, and how their values are held in NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from nnsl.core.codes import OperandType
from nnsl.errors import InputError

Array: TypeAlias = NDArray[Any]

_TENSOR_OF_DTYPE = {
    "float32": OperandType.TENSOR_FLOAT32,
    "float16": OperandType.TENSOR_FLOAT16,
    "int32": OperandType.TENSOR_INT32,
    "bool": OperandType.TENSOR_BOOL8,
    "uint8": OperandType.TENSOR_QUANT8_ASYMM,
    "int8": OperandType.TENSOR_QUANT8_ASYMM_SIGNED,
    "uint16": OperandType.TENSOR_QUANT16_ASYMM,
    "int16": OperandType.TENSOR_QUANT16_SYMM,
}


@dataclass(frozen=True)
class TensorType:
    """The type of an operand: its element type, shape and quantization.

    As in NNAPI, a dimension of 0 is unknown, and a tensor with an empty shape has an unknown rank.
    A tensor that is quantized per channel has `channel_scales` along `channel_axis`.
    """

    code: OperandType
    shape: tuple[int, ...] = ()
    scale: float = 0.0
    zero_point: int = 0
    channel_scales: tuple[float, ...] = ()
    channel_axis: int = 0

    @staticmethod
    def of(
        dtype: DTypeLike, shape: Sequence[int] = (), scale: float = 0.0, zero_point: int = 0
    ) -> TensorType:
        """Return the tensor type that is usually stored as `dtype`."""
        name = np.dtype(dtype).name
        if name not in _TENSOR_OF_DTYPE:
            raise InputError(f"NNAPI has no tensors of {name}")
        return TensorType(_TENSOR_OF_DTYPE[name], tuple(shape), scale, zero_point)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type in which an element is stored."""
        return self.code.dtype

    def reshaped(self, shape: Sequence[int]) -> TensorType:
        """Return the same type with another shape."""
        return replace(self, shape=tuple(shape))

    def dequantize(self, values: Array) -> Array:
        """Return the real numbers that stored values stand for."""
        if self.channel_scales:
            along_axis = (-1,) + (1,) * (values.ndim - self.channel_axis - 1)
            return np.asarray(values * np.reshape(self.channel_scales, along_axis))
        if self.scale:
            return (values.astype(np.float64) - self.zero_point) * self.scale
        return values

    def quantize(self, reals: Array) -> Array:
        """Return the stored values that are nearest to real numbers, for a type with one scale."""
        if self.dtype.kind in "fb":
            return reals.astype(self.dtype)
        limits = np.iinfo(self.dtype)
        steps = np.round(np.nan_to_num(reals.astype(np.float64)) / (self.scale or 1))
        return np.asarray(np.clip(steps + self.zero_point, limits.min, limits.max), self.dtype)

    def __str__(self) -> str:
        return f"{self.dtype.name} {list(self.shape)}"


def to_array(values: ArrayLike, subject: str) -> Array:
    """Return `values` as an array. The InputError for ragged lists calls them `subject`."""
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{subject} is not a rectangular array") from error


def convert_exactly(array: Array, dtype: DTypeLike, subject: str) -> Array:
    """Return a contiguous array of `dtype`, which is `array` itself if that is one already.

    Floats are rounded to the nearest that `dtype` has. For any other `dtype`, a value that would
    wrap around or lose its fraction is an InputError, which calls the array `subject`.
    """
    dtype = np.dtype(dtype)
    if array.dtype == dtype:
        return np.asarray(array, order="C")
    problem = f"{subject} must hold {dtype.name}, not {array.dtype.name}"
    if array.dtype.kind not in "biuf":
        raise InputError(problem)
    with np.errstate(invalid="ignore"):
        converted = np.asarray(array, dtype, order="C")
    if dtype.kind != "f" and (changed := converted != array).any():
        raise InputError(f"{problem}: {array[changed][0]} does not fit")
    return converted
