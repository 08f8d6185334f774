"""Shorthands for the tensors of the cases."""

import numpy as np

from tests.support.tflite_file import Tensor, constant

draw = np.random.default_rng(1)


def floats(*shape, limits=None):
    return Tensor(shape, limits=limits)


def flags(*shape):
    return Tensor(shape, "bool")


def ints(*shape, limits=(-50, 50), dtype="int32"):
    return Tensor(shape, dtype, limits=limits)


def weights(*shape):
    return constant(draw.uniform(-1, 1, shape), "float32")


def state(*shape):
    return Tensor(shape, is_state=True)


def bytes_of(*shape, scale=0.02, zero_point=3, dtype="int8", limits=None):
    return Tensor(shape, dtype, scale, zero_point, limits=limits)


def typed(dtype):
    """Return a maker of tensors of a type. The 8-bit ones are quantized."""
    quantization = {"int8": (0.02, 3), "uint8": (0.02, 120)}.get(dtype, ())
    return lambda *shape: Tensor(shape, dtype, *quantization)


def byte_weights(*shape, axis=None, scale=0.01):
    """Return int8 weights, with a scale for each position along `axis` if that is given."""
    scales = scale if axis is None else list(draw.uniform(scale / 2, scale, shape[axis]))
    return constant(draw.integers(-127, 128, shape), "int8", scale=scales, axis=axis or 0)


def nibble_weights(*shape, **quantization):
    """Return int4 weights, which are packed two to a byte."""
    low, high = (draw.integers(-7, 8, shape).reshape(-1, 2) & 15).T
    return Tensor(shape, "int4", value=np.uint8(low | high << 4), **quantization)


def bias_for(data, weights, channels):
    scale = np.float32(data.scale) * np.float32(weights.scale)
    return constant(draw.integers(-999, 999, channels), scale=scale.tolist())
