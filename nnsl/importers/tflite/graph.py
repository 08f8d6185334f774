"""Importing a file one operator at a time, for programs that convert some operators themselves.

`load_tflite` does not use these classes. They stand on the same native mapping.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from nnsl.core.codes import OperationType
from nnsl.core.model import Array, Input, Model, Operand, Origin, TensorType
from nnsl.errors import InputError
from nnsl.importers.tflite import _drafts
from nnsl.importers.tflite._flatbuffer import options_table
from nnsl.importers.tflite.mapped import map_content, naming


class OperatorError(InputError):
    """An operator cannot be imported. `reason` continues a sentence that names it."""

    def __init__(self, position: int, operator: str, reason: str) -> None:
        super().__init__(f"operator {position} ({operator!r}) {reason}")
        self.operator, self.reason = operator, reason


class Graph:
    """The first subgraph of a TFLite file, and the model that is being made of it.

    Tensors are named by their index in the file. Each becomes an operand when it is first used.
    """

    def __init__(self, content: bytes) -> None:
        self.model = Model()
        self._file = map_content(Path("the file"), content)
        self._operands: dict[int, Operand] = {}
        self.model.inputs = [self.operand(index) for index in self._file.inputs]

    def nodes(self) -> Iterator["Node"]:
        """Yield the operators in the order in which they run."""
        graph = tflite.Model.GetRootAs(self._file.content).Subgraphs(0)
        for node in self._file.nodes:
            yield Node(self, graph.Operators(node.position), node.position, node.name)

    def finish(self) -> Model:
        """Mark the outputs, and return the model."""
        self.model.outputs = [self.operand(index) for index in self._file.outputs]
        return self.model

    def operand(self, index: int) -> Operand:
        """Return the model's operand for a tensor."""
        if index not in self._operands:
            operand = self.model.operand(self.type(index), self._file.tensors[index].name)
            operand.value, self._operands[index] = self.value(index), operand
        return self._operands[index]

    def type(self, index: int) -> TensorType:
        """Return the NNAPI type that is nearest to a tensor's."""
        return self._file.type_and_value(index)[0]

    def value(self, index: int) -> Array | None:
        """Return a constant's value, a recurrent state's first value, or None for other tensors."""
        type, value = self._file.type_and_value(index)
        if value is None and self._file.tensors[index].is_variable:
            return np.zeros(type.shape, type.dtype)
        return value

    def is_64_bits(self, index: int) -> bool:
        """Say whether a tensor is int64 in the file."""
        return self._file.tensors[index].type == "int64"

    def replace_value(self, index: int, value: Array) -> None:
        """Make a tensor a constant, for an operator that is computed at import."""
        self._file = self._file.with_tensors(values={index: value})

    def convert(self, position: int) -> None:
        """Add the operations that the native mapping makes of an operator."""
        file, node = self._file, self._file.nodes[position]
        if node.refusal:
            raise OperatorError(position, node.name, node.refusal)
        with naming(file.path):
            draft, inputs, outputs, _, states, *_ = file.native.part(
                [position], node.outputs, [], False, False, False
            )
        if draft is None:
            return
        pairs = [*zip(draft[2], inputs, strict=False), *zip(draft[3], outputs, strict=False)]
        existing = {index: self.operand(tensor) for index, tensor in pairs}
        origins = [file.origin(position)] * len(draft[1])
        operands = _drafts.append(self.model, draft, origins, existing)
        for _, _, input, _, initial in states:
            if input >= 0:
                state = operands[draft[2][input]]
                state.value = _drafts.as_array(initial, state.type)


class Node:
    """One operator of the file. Its methods name inputs and outputs by their position.

    `inputs` and `outputs` are the indexes of its tensors, where -1 is an omitted input.
    """

    def __init__(self, graph: Graph, operator: Any, position: int, name: str) -> None:
        self.graph, self.model, self.name = graph, graph.model, name
        info = graph._file.nodes[position]
        self.inputs, self.outputs = list(info.inputs), list(info.outputs)
        self.custom_options = info.custom_options
        self.origin: Origin = graph._file.origin(position)
        self._operator = operator

    @property
    def options(self) -> Any:
        """The built-in options, with the methods that TFLite's schema gives their table."""
        if (options := options_table(self._operator)) is None:
            raise self.refusal("has no options")
        return options

    def refusal(self, reason: str) -> OperatorError:
        """Return the error to raise. `reason` continues a sentence that names the operator."""
        return OperatorError(self.origin.position, self.name, reason)

    def has(self, position: int) -> bool:
        """Say whether an optional input is given."""
        return position < len(self.inputs) and self.inputs[position] >= 0

    def input(self, position: int = 0) -> Operand:
        """Return an input's operand."""
        return self.graph.operand(self._input_index(position))

    def all_inputs(self) -> list[Operand]:
        """Return the operands of all inputs."""
        return [self.input(position) for position in range(len(self.inputs))]

    def input_type(self, position: int = 0) -> TensorType:
        """Return an input's type, without making an operand of it."""
        return self.graph.type(self._input_index(position))

    def output(self, position: int = 0) -> Operand:
        """Return an output's operand."""
        return self.graph.operand(self.outputs[position])

    def output_type(self, position: int = 0) -> TensorType:
        """Return an output's type, without making an operand of it."""
        return self.graph.type(self.outputs[position])

    def constant(self, position: int) -> Array:
        """Return an input's value, and refuse the operator if it is not a constant."""
        if (value := self.graph.value(self._input_index(position))) is None:
            raise self.refusal(f"needs a constant for input {position}")
        return value

    def real_input(self, position: int) -> Operand:
        """Return an input as float32, dequantized if it is not."""
        type = self.input_type(position)
        if type.dtype == np.float32:
            return self.input(position)
        if (value := self.graph.value(self.inputs[position])) is not None:
            return self.model.constant(type.dequantize(value).astype(np.float32))
        name = "CAST" if type.dtype.kind == "f" else "DEQUANTIZE"
        real = TensorType.of(np.float32, type.shape)
        return self.model.apply(name, self.input(position), output=real)

    def emit(self, type: OperationType | str, *inputs: Input) -> None:
        """Add an operation that writes this operator's outputs."""
        self.model.add(type, inputs, [self.graph.operand(index) for index in self.outputs])

    def _input_index(self, position: int) -> int:
        if not self.has(position):
            raise self.refusal(f"lacks input {position}, which NNAPI needs")
        return self.inputs[position]
