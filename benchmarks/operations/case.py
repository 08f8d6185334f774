"""One row of the benchmark: an NNAPI operation, and the TFLite operators that do the same work."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnsl import Model, OperandType, TensorType, load_tflite
from nnsl.core.model import Array, Input
from tests.support import tflite_file

FLOATS = ("float32", "float16")
BYTES = ("uint8", "int8")
REALS = FLOATS + BYTES

# Stands for an operation's layout flag. A case that has it is timed in NHWC and in NCHW.
LAYOUT = object()


@dataclass(frozen=True)
class Data:
    """A tensor that is filled with seeded noise. Its floats or int32s are from `low` to `high`."""

    type: TensorType
    is_constant: bool = False
    low: float = -4
    high: float = 4

    def values(self, seed: int = 0) -> Array:
        """Return the tensor's values."""
        random, shape, dtype = np.random.default_rng(seed), self.type.shape, self.type.dtype
        if dtype.kind == "b":
            return random.random(shape) < 0.5
        if dtype.itemsize == 1:
            # TFLite's kernels assume that int8 weights are never -128.
            lowest = max(np.iinfo(dtype).min, -127, self.type.zero_point if self.low >= 0 else -127)
            return random.integers(lowest, np.iinfo(dtype).max, shape).astype(dtype)
        return np.asarray(random.random(shape) * (self.high - self.low) + self.low).astype(dtype)


def typed(dtype: str, shape: Sequence[int] = (), scale: float = 0.031, zero: int = 3) -> TensorType:
    """Return a type. For 8 bits, `zero` is the zero point counted from the middle of the range."""
    if dtype not in BYTES:
        return TensorType.of(dtype, shape)
    return TensorType.of(dtype, shape, scale, zero + (128 if dtype == "uint8" else 0))


def given(dtype: str, *shape: int, scale: float = 0.031, zero: int = 3, low: float = -4) -> Data:
    """Return an input of the model."""
    return Data(typed(dtype, shape, scale, zero), low=low)


def fixed(dtype: str, *shape: int, scale: float = 0.0047, zero: int = 0) -> Data:
    """Return a constant with small values, such as weights have."""
    return Data(typed(dtype, shape, scale, zero), True, -0.1, 0.1)


def symmetric(*shape: int) -> Data:
    """Return int8 weights without a zero point."""
    return Data(TensorType(OperandType.TENSOR_QUANT8_SYMM, shape, 0.0047), True)


def real(dtype: str, value: float) -> Any:
    """Return a real parameter for an operation on `dtype`."""
    return np.float16(value) if dtype == "float16" else value


@dataclass(frozen=True)
class Peer:
    """A TFLite operator. `options` is a pair such as ("Add", {fields}).

    Without `outputs`, it has the outputs of its case. `state` lists its variable inputs.
    """

    name: str
    inputs: Sequence[Any]
    options: tuple[str, Mapping[str, Any]] | None = None
    outputs: Sequence[TensorType] = ()
    state: Sequence[int] = ()

    def file(self, outputs: Sequence[TensorType]) -> bytes:
        """Return a TFLite file with this operator alone."""
        inputs = [_tflite_tensor(each) for each in self.inputs]
        for position in self.state:
            inputs[position].is_state = True
        written = [_tflite_tensor(Data(each)) for each in self.outputs or outputs]
        return bytes(tflite_file.one_operator(self.name, inputs, written, self.options))


def _tflite_tensor(source: Any) -> Any:
    if source is None:
        return None
    if not isinstance(source, Data):
        is_array = isinstance(source, np.ndarray)
        return tflite_file.constant(source, source.dtype.name if is_array else "int32")
    type = source.type
    value = source.values() if source.is_constant else None
    return tflite_file.Tensor(type.shape, type.dtype.name, type.scale, type.zero_point, value)


@dataclass(frozen=True)
class Case:
    """An operation to time. Without a `peer`, it is held against a copy of as many bytes.

    An input is a `Data`, `LAYOUT`, the type of an omitted operand, or anything that `Model.add`
    takes. Without `outputs`, there is one of the first `Data`'s type.
    """

    operation: str
    detail: str
    inputs: Sequence[Any]
    peer: Peer | None = None
    outputs: Sequence[TensorType] = ()
    # If TFLite needs several operators for the work, these are the others, with their outputs.
    more_peers: Sequence[Peer] = ()

    @property
    def has_layout(self) -> bool:
        """Whether the operation can also take its image in NCHW."""
        return any(each is LAYOUT for each in self.inputs)

    def model(self, *, nchw: bool = False) -> tuple[Model, list[Array]]:
        """Return the operation as a model, and values for the model's inputs."""
        model, values = Model(), []
        inputs: list[Input] = []
        for position, each in enumerate(self.inputs):
            if isinstance(each, TensorType):
                inputs.append(model.omitted(each))
            elif not isinstance(each, Data):
                inputs.append(nchw if each is LAYOUT else each)
            elif each.is_constant:
                inputs.append(model.constant(each.values(position), each.type))
            else:
                is_moved = nchw and len(each.type.shape) == 4
                data = replace(each, type=_channels_first(each.type)) if is_moved else each
                inputs.append(model.input(data.type))
                values.append(data.values(position))
        outputs = self.outputs or [
            next(each for each in self.inputs if isinstance(each, Data)).type.reshaped(())
        ]
        model.outputs = model.add(self.operation, inputs, outputs)
        return model, values


class Composed(Case):
    """A TFLite operator that NNAPI lacks, as the chain of operations that nnsl makes of it."""

    def model(self, *, nchw: bool = False) -> tuple[Model, list[Array]]:
        """Return the imported peer, and values for its inputs."""
        assert self.peer
        with tempfile.NamedTemporaryFile(suffix=".tflite") as file:
            file.write(self.peer.file(self.outputs))
            file.flush()
            return load_tflite(file.name), [each.values() for each in self.inputs]


def _channels_first(type: TensorType) -> TensorType:
    """Return the type of an NHWC image in NCHW."""
    return type.reshaped([type.shape[axis] for axis in (0, 3, 1, 2)])
