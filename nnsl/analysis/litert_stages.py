"""Runs some of a file's operators in LiteRT, which is an optional dependency.

Each group of operators becomes a subgraph with a signature, in one new model. They thus share one
interpreter, and with it the model's variables and hash tables.
"""

import copy
import importlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from nnsl.analysis.stages import Stage
from nnsl.core.model import Array
from nnsl.errors import InputError, SetupError
from nnsl.importers.tflite import MappedFile


class LiteRtStages:
    """A file's stages, each ready to run on its own."""

    def __init__(self, file: MappedFile, stages: Sequence[Stage]) -> None:
        _require_litert()
        from ai_edge_litert.tools import flatbuffer_utils

        self._file = file
        self._stages = stages
        with self._blaming_the_model():
            model = flatbuffer_utils.read_model_from_bytearray(file.content)
            _detach_empty_buffers(model)
            self._first_subgraph = len(model.subgraphs)
            _replace_entry_points(model, file.subgraph, stages)
            self._outputs = [each.outputs for each in model.subgraphs[self._first_subgraph :]]
            self._content = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
        self.reset()

    def reset(self) -> None:
        """Give every variable its initial value."""
        with self._blaming_the_model():
            self._interpreter = _interpreter(self._content)
        self._runners: dict[int, Any] = {}

    def run(self, position: int, values: Mapping[int, Array]) -> dict[int, Array]:
        """Run one stage on the values of its inputs, and return those of its outputs."""
        stage = self._stages[position]
        given = {_key(tensor): np.asarray(values[tensor], order="C") for tensor in stage.inputs}
        with self._blaming_the_model():
            if position not in self._runners:
                self._runners[position] = self._interpreter.get_signature_runner(_key(position))
            self._runners[position](**given)
            subgraph = self._first_subgraph + position
            results = [self._output(index, subgraph) for index in self._outputs[position]]
        return dict(zip(stage.outputs, results, strict=True))

    def _output(self, index: int, subgraph: int) -> Array:
        """LiteRT refuses to return some empty tensors, so its signature runner cannot be used."""
        try:
            return np.asarray(self._interpreter.get_tensor(index, subgraph))
        except ValueError:
            details = self._interpreter.get_tensor_details(subgraph)
            described = next(each for each in details if each["index"] == index)
            if described["shape"].all():
                raise
            return np.zeros(described["shape"], described["dtype"])

    @contextmanager
    def _blaming_the_model(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError) as error:
            tensors = (self._file.tensors[index] for index in self._file.inputs)
            is_open = any(
                each.shape[axis] == 1 for each in tensors for axis in each.open_axes - {0}
            )
            hint = " An input's size is open; give it with --shape." if is_open else ""
            cause = " ".join(str(error).split())
            raise InputError(f"{self._file.path}: LiteRT cannot run it: {cause}{hint}") from error


def with_litert_shapes(file: MappedFile) -> MappedFile:
    """Map a resized file again, with the shapes that LiteRT gives to its own operators' outputs.

    The file states those only for its own input shapes.
    """
    _require_litert()
    if file.subgraph:
        return file  # LiteRT works out another signature's shapes only by running it.
    try:
        interpreter = _interpreter(file.content)
        for index in file.inputs:
            interpreter.resize_tensor_input(index, file.tensors[index].shape)
        interpreter.allocate_tensors()
        details = interpreter.get_tensor_details()
    except (RuntimeError, ValueError):
        return file  # It may lack an operator that nnsl has. A run then finds the shapes.
    left = {index for node in file.nodes if node.refusal for index in node.outputs}
    shapes = {each["index"]: each["shape"].tolist() for each in details if each["index"] in left}
    return file.with_tensors(shapes=shapes)


def _require_litert() -> None:
    try:
        importlib.import_module("ai_edge_litert.tools")
    except ImportError as error:
        raise SetupError(
            f"--split needs LiteRT for this model: pip install 'nnsl[litert]' ({error})"
        ) from error


def _interpreter(content: bytes) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=content, experimental_op_resolver_type=kernels)


def _key(number: int) -> str:
    return f"n{number}"


def _detach_empty_buffers(model: Any) -> None:
    """LiteRT's reader can move an empty buffer 0 elsewhere, where it would count as a constant."""
    for tensor in (each for subgraph in model.subgraphs for each in subgraph.tensors or ()):
        data = model.buffers[tensor.buffer].data if tensor.buffer else None
        if data is not None and len(data) == 0 and 0 not in (tensor.shape or ()):
            tensor.buffer = 0


def _replace_entry_points(model: Any, position: int, stages: Sequence[Stage]) -> None:
    """Append the stages, and keep the numbers of the subgraphs that IF and WHILE call."""
    from ai_edge_litert import schema_py_generated as schema

    def named(tensors: Sequence[int], indexes: Sequence[int]) -> list[Any]:
        entries = [schema.TensorMapT() for _ in tensors]
        for entry, tensor, index in zip(entries, tensors, indexes, strict=True):
            entry.name, entry.tensorIndex = _key(tensor), index
        return entries

    whole = model.subgraphs[position]
    model.subgraphs[position] = _subgraph(whole, Stage([], [], [], is_mapped=False))
    # The metadata may order operators by their old positions.
    model.signatureDefs, model.metadata = [], None
    for number, stage in enumerate(stages):
        subgraph, signature = _subgraph(whole, stage), schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex = _key(number), len(model.subgraphs)
        signature.inputs = named(stage.inputs, subgraph.inputs)
        signature.outputs = []
        model.subgraphs.append(subgraph)
        model.signatureDefs.append(signature)


def _subgraph(whole: Any, stage: Stage) -> Any:
    """Return a stage's operators with only the tensors that they use, numbered anew."""
    subgraph = copy.copy(whole)
    subgraph.tensors, subgraph.operators = [], []
    numbers = {-1: -1}

    def number(index: int) -> int:
        if index not in numbers:
            numbers[index] = len(subgraph.tensors)
            subgraph.tensors.append(tensor := copy.copy(whole.tensors[index]))
            # Blockwise quantization keeps its scales and zero points in other tensors.
            if hasattr(getattr(tensor.quantization, "details", None), "blockSize"):
                tensor.quantization = copy.deepcopy(tensor.quantization)
                blocks = tensor.quantization.details
                blocks.scales, blocks.zeroPoints = number(blocks.scales), number(blocks.zeroPoints)
        return numbers[index]

    def numbered(indexes: Sequence[int] | None) -> list[int]:
        return [] if indexes is None else [number(int(each)) for each in indexes]

    subgraph.inputs, subgraph.outputs = numbered(stage.inputs), numbered(stage.outputs)
    for node in stage.nodes:
        subgraph.operators.append(operator := copy.copy(whole.operators[node]))
        operator.inputs, operator.outputs = numbered(operator.inputs), numbered(operator.outputs)
        operator.intermediates = numbered(operator.intermediates)
    return subgraph
