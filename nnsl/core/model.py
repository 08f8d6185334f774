"""A model as NNAPI sees it: operands, and the operations that read and write them.

Little is checked here. The support library validates a model when it is compiled.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TypeAlias

import numpy as np
from nnsl_native import core
from numpy.typing import ArrayLike

from nnsl.core.codes import OperandType, OperationType
from nnsl.core.library import CompiledModel, SupportLibrary, own_library
from nnsl.core.tensors import Array, TensorType, convert_exactly, to_array
from nnsl.errors import InputError

__all__ = [
    "MAX_NESTING",
    "Array",
    "Input",
    "Model",
    "OpenInputs",
    "Operand",
    "Operation",
    "Origin",
    "State",
    "TensorType",
]

# How deep the subgraphs of IF and WHILE may nest.
MAX_NESTING = 32


@dataclass(eq=False)
class Operand:
    """A tensor, a scalar or a subgraph, which belongs to one model.

    A constant has a `value`. An `omitted` operand stands for an optional input that is left out.
    """

    index: int
    type: TensorType
    name: str = ""
    value: Array | Model | None = field(default=None, repr=False)
    omitted: bool = False


@dataclass(frozen=True)
class Origin:
    """The operator of a TFLite file that an operation was made from.

    If TFLite's NNAPI delegate would offer that operator to no device, `withheld` says why.
    """

    position: int
    name: str
    withheld: str = ""

    def __str__(self) -> str:
        return f"{self.position} {self.name}"


@dataclass(frozen=True)
class Operation:
    """One NNAPI operation, with the operands that it reads and writes."""

    type: OperationType
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    origin: Origin | None = None


@dataclass(frozen=True)
class State:
    """A value that lasts from one call of a compiled model to the next.

    `current` is a constant that holds the initial value, and an operation writes `next`. So a model
    that is run in any other way gives the results of a first call. Either is None if the model
    does not read, or does not write, the value.
    """

    name: str
    current: Operand | None
    next: Operand | None


@dataclass(frozen=True)
class OpenInputs:
    """The axes along which a model's inputs may have other sizes than their present `shapes`.

    `resized` imports the model again, for a shape for each input.
    """

    shapes: tuple[tuple[int, ...], ...]
    axes: tuple[frozenset[int], ...]
    resized: Callable[[Sequence[Sequence[int]]], Model] = field(repr=False)

    def allow(self, shapes: Sequence[Sequence[int]]) -> bool:
        """Say whether these shapes differ from the present ones only along open axes."""
        return len(shapes) == len(self.shapes) and all(
            len(given) == len(own)
            and all(axis in axes or given[axis] == size for axis, size in enumerate(own))
            for given, own, axes in zip(shapes, self.shapes, self.axes, strict=True)
        )


# What may be given as an operation's input. Numbers, lists and arrays become constants, a model
# becomes a subgraph, and None is an omitted operand.
Input: TypeAlias = "Operand | Model | ArrayLike | None"


class Model:
    """A graph of NNAPI operations.

    Add inputs and operations, set `outputs`, then compile the model and call the result. With
    `relaxed`, a device may compute float32 with the range and precision of float16. `states` last
    between calls, and `open_inputs` lets an imported model take other input shapes. `for_npus`
    imports it again, relaxed or not, in a less exact form that more devices take, if it
    has one.
    """

    def __init__(self, *, relaxed: bool = False) -> None:
        self.relaxed = relaxed
        self.operands: list[Operand] = []
        self.operations: list[Operation] = []
        self.inputs: list[Operand] = []
        self.outputs: list[Operand] = []
        self.states: list[State] = []
        self.open_inputs: OpenInputs | None = None
        self.for_npus: Callable[[bool], Model] | None = None

    def operand(self, type: TensorType, name: str = "") -> Operand:
        """Add an operand for an operation to write."""
        self.operands.append(Operand(len(self.operands), type, name))
        return self.operands[-1]

    def input(self, type: TensorType, name: str = "") -> Operand:
        """Add an input of the model."""
        self.inputs.append(self.operand(type, name))
        return self.inputs[-1]

    def omitted(self, type: TensorType) -> Operand:
        """Add an operand that stands for an optional input that is left out."""
        operand = self.operand(type)
        operand.omitted = True
        return operand

    def constant(self, value: ArrayLike, type: TensorType | None = None) -> Operand:
        """Add a constant. An array of the right type is not copied, so leave it unchanged.

        A value that an integer type cannot hold exactly is an InputError.
        """
        array = to_array(value, "a constant")
        type = type or _type_of_constant(array)
        stored = convert_exactly(array, type.dtype, "a constant")
        operand = self.operand(type.reshaped(array.shape if type.code.is_tensor else ()))
        operand.value = np.atleast_1d(stored)
        return operand

    def add(
        self,
        type: OperationType | str,
        inputs: Sequence[Input],
        outputs: Sequence[Operand | TensorType],
    ) -> list[Operand]:
        """Add an operation, and return its outputs."""
        if isinstance(type, str):
            if type not in OperationType.__members__:
                raise InputError(f"NNAPI has no operation {type!r}")
            type = OperationType[type]
        read = tuple(self._as_operand(given, inputs) for given in inputs)
        written = [self.operand(each) if isinstance(each, TensorType) else each for each in outputs]
        self.operations.append(Operation(type, read, tuple(written)))
        return written

    def apply(
        self, type: OperationType | str, *inputs: Input, output: Operand | TensorType | None = None
    ) -> Operand:
        """Add an operation with one output, by default of the first operand's element type."""
        return self.add(type, inputs, [output or _leading_type(inputs).reshaped(())])[0]

    def compile(
        self,
        device: str | Sequence[str] = "nnsl-cpu",
        *,
        library: SupportLibrary | None = None,
        cache_dir: str | PathLike[str] | None = None,
    ) -> CompiledModel:
        """Compile for a device, or for several that share the work. `library` is nnsl's by default.

        With `cache_dir`, the device keeps the compiled model in that folder for the next time.
        """
        return (library or own_library()).compile(self, device, cache_dir=cache_dir)

    def suited_to(self, refusals: Callable[[Model], Sequence[str | None]]) -> Model:
        """Return the model, or its form for NPUs if a device declines less of that.

        `refusals` asks the device about each operation of a model.
        """
        if self.for_npus is None or not (declined := sum(map(bool, refusals(self)))):
            return self
        other = self.for_npus(self.relaxed)
        return other if sum(map(bool, refusals(other))) < declined else self

    def with_open_states(self) -> Model:
        """Return a model that takes each state as a further input, and returns it as an output."""
        if not self.states:
            return self
        opened = {
            each.current: replace(each.current, value=None) for each in self.states if each.current
        }
        model = Model(relaxed=self.relaxed)
        model.operands = [opened.get(each, each) for each in self.operands]
        model.operations = [
            replace(each, inputs=tuple(opened.get(operand, operand) for operand in each.inputs))
            for each in self.operations
        ]
        model.inputs = [*self.inputs, *opened.values()]
        model.outputs = [*self.outputs, *(each.next for each in self.states if each.next)]
        return model

    def draft(self) -> core.Draft:
        """Return the model in the native module's form."""
        return self._draft({}, 0)

    def _draft(self, drafts: dict[Model, core.Draft], nesting: int) -> core.Draft:
        if self in drafts:
            return drafts[self]
        if nesting > MAX_NESTING:
            raise InputError(f"models nest deeper than the limit of {MAX_NESTING}")
        draft = core.Draft()
        draft.relaxed = self.relaxed
        for operand in self.operands:
            type = operand.type
            if not all(0 <= size < 2**32 for size in type.shape) or abs(type.zero_point) >= 2**31:
                raise InputError(f"operand {operand.index} has an impossible shape or zero point")
            if not 0 <= type.channel_axis < 2**32:
                raise InputError(f"operand {operand.index} has an impossible channel axis")
            draft.add_operand(
                type.code,
                type.shape,
                type.scale,
                type.zero_point,
                type.channel_axis,
                type.channel_scales,
            )
            if isinstance(operand.value, Model):
                draft.set_subgraph(operand.index, operand.value._draft(drafts, nesting + 1))
            elif operand.omitted or operand.value is not None:
                draft.set_value(operand.index, operand.value)
        for operation in self.operations:
            draft.add_operation(
                operation.type, self._indexes(operation.inputs), self._indexes(operation.outputs)
            )
        draft.identify(self._indexes(self.inputs), self._indexes(self.outputs))
        drafts[self] = draft
        return draft

    def _indexes(self, operands: Sequence[Operand]) -> list[int]:
        for operand in operands:
            if operand.index >= len(self.operands) or self.operands[operand.index] is not operand:
                raise InputError(f"operand {operand.index} belongs to another model")
        return [operand.index for operand in operands]

    def _as_operand(self, given: Input, siblings: Sequence[Input]) -> Operand:
        if isinstance(given, Operand):
            return given
        if given is None:
            return self.omitted(_leading_type(siblings).reshaped(()))
        if isinstance(given, Model):
            operand = self.operand(TensorType(OperandType.MODEL))
            operand.value = given
            return operand
        return self.constant(given)


def _leading_type(inputs: Sequence[Input]) -> TensorType:
    for given in inputs:
        if isinstance(given, Operand):
            return given.type
    raise InputError("no input is an operand, so there is no type to follow")


def _type_of_constant(array: Array) -> TensorType:
    """NNAPI has no 64-bit types, so int64 and float64, which Python's numbers are, get 32 bits."""
    name = {"int64": "int32", "float64": "float32"}.get(array.dtype.name, array.dtype.name)
    if array.ndim == 0 and name.upper() in OperandType.__members__:
        return TensorType(OperandType[name.upper()])
    return TensorType.of(name)
