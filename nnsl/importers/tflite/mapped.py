"""A TFLite file whose operators have gone through the native mapping in sl/tflite."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from nnsl_native import core

from nnsl.core.codes import OperandType, OperationType
from nnsl.core.model import Array, Model, OpenInputs, Operand, Operation, Origin, State, TensorType
from nnsl.errors import InputError
from nnsl.importers.tflite import _drafts, nnapi_limits
from nnsl.importers.tflite._reading import DamagedFileError
from nnsl.importers.tflite.description import Description, NodeInfo, Subgraph, TensorInfo

# Shapes for a model's inputs, each under its position, its tensor's name or its signature's name.
Shapes = (
    Mapping[str | int, Sequence[int]] | Mapping[str, Sequence[int]] | Mapping[int, Sequence[int]]
)


@dataclass(frozen=True)
class Part:
    """Some operators as a model, which is None if they compute nothing at run time.

    `inputs` and `outputs` are the tensors that the model's stand for. `constants` are the wanted
    tensors whose values `MappedFile.constant` gives instead. `operands` are by tensor.
    """

    model: Model | None
    inputs: list[int]
    outputs: list[int]
    constants: list[int]
    operands: dict[int, Operand]


class MappedFile:
    """One subgraph of a file, with the shapes that follow from its inputs' shapes.

    `nodes` say which operators the mapping declines, and why. `inputs` and `outputs` are indexes
    into `tensors`. `signature` is the key of the subgraph's signature, if it has one.
    """

    def __init__(
        self, path: Path, content: bytes, description: Description, signature: str | None = None
    ) -> None:
        self.path, self.content = path, content
        self.signatures = list(description.signatures)
        self._description = description
        self._chosen_signature = signature
        self.subgraph, self.signature = choose_subgraph(path, description, signature)
        with naming(path):
            try:
                self.native = core.Mapping(description.subgraphs, self.subgraph)
            except core.Error as error:
                if error.args[0] != "BAD_DATA":
                    raise
                raise DamagedFileError(error.args[1]) from None
        graph = description.subgraphs[self.subgraph]
        self.inputs, self.outputs = list(graph.inputs), list(graph.outputs)
        self.nodes = [self._mapped_node(each) for each in graph.nodes]
        self.tensors = [self._mapped_tensor(*each) for each in enumerate(graph.tensors)]

    def with_tensors(
        self,
        shapes: Mapping[int, Sequence[int]] | None = None,
        values: Mapping[int, Array] | None = None,
    ) -> MappedFile:
        """Map again, with other shapes for some tensors, and with others made constant.

        This is for the inputs, and for the outputs of operators that run elsewhere.
        """
        description = with_tensors(self._description, self.subgraph, shapes or {}, values or {})
        return MappedFile(self.path, self.content, description, self._chosen_signature)

    def constant(self, tensor: int) -> Array | None:
        """Return the value of a constant or folded tensor as an operand holds it, or else None."""
        if not self.tensors[tensor].is_constant and not self.tensors[tensor].is_folded:
            return None
        value = self.type_and_value(tensor)[1]
        return None if value is None else value.reshape(self.tensors[tensor].shape)

    def type_and_value(self, tensor: int) -> tuple[TensorType, Array | None]:
        """Return the NNAPI type that is nearest to a tensor's, and the value of a constant."""
        with naming(self.path):
            type, value = _drafts.type_and_value(self.native.operand(tensor))
        return type, value if isinstance(value, np.ndarray) else None

    def origin(self, node: int) -> Origin:
        """Return what the operations that are made of an operator record of it."""
        return Origin(node, self.nodes[node].name, self.withheld(node))

    def withheld(self, node: int, level: int = nnapi_limits.LEVEL_7) -> str:
        """Return why TFLite's NNAPI delegate offers an operator to no device of a level, or ""."""
        return nnapi_limits.withheld(self.nodes[node], self.tensors, level)

    def part(
        self,
        nodes: Iterable[int],
        outputs: Sequence[int] | None = None,
        *,
        inputs: Sequence[int] = (),
        relaxed: bool = False,
        writes_constants: bool = False,
        for_npus: bool = False,
    ) -> Part:
        """Return some of the operators that were not declined as a model.

        `outputs` are by default the tensors that the rest of the subgraph needs of them. `inputs`
        become the model's first inputs, even if nothing reads them. With `writes_constants`, the
        model also writes the outputs that are constant. `for_npus` picks less exact forms that
        more devices take, such as floats for an 8-bit LSTM.
        """
        with naming(self.path):
            found = self.native.part(
                list(nodes), outputs, inputs, writes_constants, relaxed, for_npus
            )
        draft, read, written, constants, states, node_of_operation, tensor_of_operand = found
        if draft is None:
            return Part(None, [], [], constants, {})
        origins = {node: self.origin(node) for node in set(node_of_operation) if node >= 0}
        model = _drafts.model_of(draft, [origins.get(node) for node in node_of_operation])
        operands = {}
        for operand, tensor in zip(model.operands, tensor_of_operand, strict=True):
            if tensor >= 0:
                operand.name, operands[tensor] = self.name_of(tensor), operand
        model.states = [self._state(model, each) for each in states]
        del model.inputs[len(read) :], model.outputs[len(written) :]
        return Part(model, read, written, constants, operands)

    def whole(self, relaxed: bool = False, for_npus: bool = False) -> Model:
        """Return the subgraph as a model, or raise an InputError that lists what is declined."""
        if declined := [node for node in self.nodes if node.refusal]:
            raise InputError(f"{self.path}: {_listed(declined)}{self._advice_on_shapes(declined)}")
        part = self.part(
            range(len(self.nodes)),
            self.outputs,
            inputs=self.inputs,
            relaxed=relaxed,
            writes_constants=True,
            for_npus=for_npus,
        )
        if part.model is None:
            raise InputError(f"{self.path}: the model has no output")
        if unwritten := set(part.inputs) - set(self.inputs):
            name = self.tensors[min(unwritten)].name
            raise InputError(f"{self.path}: the file has no value for the tensor {name!r}")
        inputs = [self.tensors[index] for index in self.inputs]
        if any(each.open_axes for each in inputs):
            part.model.open_inputs = OpenInputs(
                tuple(each.shape for each in inputs),
                tuple(each.open_axes for each in inputs),
                functools.partial(_resized, self.path, self.content, self._chosen_signature),
            )
        if not for_npus and any(map(_has_form_for_npus, part.model.operations)):
            source = self.path, self.content, self._chosen_signature
            part.model.for_npus = functools.partial(
                _for_npus, *source, [each.shape for each in inputs]
            )
        return part.model

    def _mapped_node(self, node: NodeInfo) -> NodeInfo:
        refusal, variable = self.native.node(node.position)
        return replace(node, refusal=refusal or None, variable=variable)

    def _mapped_tensor(self, index: int, tensor: TensorInfo) -> TensorInfo:
        shape, is_folded = self.native.tensor(index)
        return replace(tensor, shape=tuple(shape), is_folded=is_folded)

    def name_of(self, tensor: int) -> str:
        """Return a tensor's name, or its name in the signature if the caller has chosen one."""
        if self._chosen_signature is not None:
            signature = self._description.signatures[self._chosen_signature]
            for name, index in (*signature.inputs.items(), *signature.outputs.items()):
                if index == tensor:
                    return name
        return self.tensors[tensor].name

    def _state(self, model: Model, native: core.MappedState) -> State:
        tensor, name, input, output, initial = native
        current = model.inputs[input] if input >= 0 else None
        if current:
            current.value = _drafts.as_array(initial, current.type)
        # Tensors need not have distinct names.
        name = name or f"{self.tensors[tensor].name} (tensor {tensor})"
        return State(name, current, model.outputs[output] if output >= 0 else None)

    def _advice_on_shapes(self, declined: Sequence[NodeInfo]) -> str:
        """A file states a size of 1 for an open axis, which is too small for many a model."""
        inputs = [self.tensors[index] for index in self.inputs]
        unset = [
            each for each in inputs if any(each.shape[at : at + 1] == (1,) for at in each.open_axes)
        ]
        mapped = set(core.mapped_operators())
        if not unset or any(node.name not in mapped for node in declined):
            return ""
        sizes = ", ".join(f"{each.name!r} is {list(each.shape)}" for each in unset)
        return (
            f". The file leaves sizes of its inputs open, and as it stands {sizes}; "
            "give the real ones with --shape, or with `shapes` in Python"
        )


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put a file's name into any error about it."""
    try:
        yield
    except DamagedFileError as error:
        raise InputError(f"{path} is truncated or damaged: {error}") from error
    except core.Error as error:
        raise InputError(f"{path}: {error.args[1]}") from None


def map_content(
    path: Path, content: bytes, signature: str | None = None, shapes: Shapes | None = None
) -> MappedFile:
    """Map the bytes of a file. `path` only names it in errors."""
    # The schema package is slow to import, so `import nnsl` leaves it until it is needed.
    from nnsl.importers.tflite._flatbuffer import describe

    with naming(path):
        description = describe(content)
    if shapes:
        subgraph, key = choose_subgraph(path, description, signature)
        graph = description.subgraphs[subgraph]
        aliases = {} if key is None else description.signatures[key].inputs
        by_tensor = dict(_checked_shape(path, graph, aliases, *each) for each in shapes.items())
        description = with_tensors(description, subgraph, by_tensor, {})
    return MappedFile(path, content, description, signature)


def choose_subgraph(
    path: Path, description: Description, key: str | None
) -> tuple[int, str | None]:
    """Return the subgraph of a signature, by default the first one, and its signature's key."""
    signatures = description.signatures
    if key is None:
        key = next((name for name, each in signatures.items() if each.subgraph == 0), None)
    elif key not in signatures:
        known = ", ".join(map(repr, signatures)) or "none"
        raise InputError(f"{path} has no signature {key!r}; it has {known}")
    index = 0 if key is None else signatures[key].subgraph
    with naming(path):
        if index >= len(description.subgraphs):
            raise DamagedFileError(f"it has no subgraph {index}")
        graph = description.subgraphs[index]
        if not all(0 <= tensor < len(graph.tensors) for tensor in graph.inputs):
            raise DamagedFileError("an input is none of its tensors")
    return index, key


def with_tensors(
    description: Description,
    subgraph: int,
    shapes: Mapping[int, Sequence[int]],
    values: Mapping[int, Array],
) -> Description:
    """Return a description in which some tensors have other shapes, and others are constant."""
    subgraphs = list(description.subgraphs)
    tensors = list(subgraphs[subgraph].tensors)
    for index, shape in shapes.items():
        tensors[index] = replace(tensors[index], shape=tuple(map(int, shape)))
    for index, value in values.items():
        stored = np.asarray(value, tensors[index].type)
        data = np.frombuffer(stored.tobytes(), np.uint8)
        tensors[index] = replace(tensors[index], shape=stored.shape, data=data, sparsity=None)
    subgraphs[subgraph] = replace(subgraphs[subgraph], tensors=tensors)
    return replace(description, subgraphs=subgraphs)


def _checked_shape(
    path: Path, graph: Subgraph, aliases: Mapping[str, int], key: str | int, shape: Sequence[int]
) -> tuple[int, tuple[int, ...]]:
    names = {graph.tensors[index].name: index for index in graph.inputs}
    names.update((name, index) for name, index in aliases.items() if index in graph.inputs)
    tensor = names.get(key) if isinstance(key, str) else dict(enumerate(graph.inputs)).get(key)
    if tensor is None:
        known = ", ".join(map(repr, names))
        raise InputError(f"{path} has no input {key!r}; its {len(graph.inputs)} are named {known}")
    try:
        sizes = tuple(map(operator.index, shape))
    except TypeError:
        sizes = (0,)
    if not all(0 < size < 2**31 for size in sizes):
        raise InputError(f"the shape {shape!r} for input {key!r} is no list of positive sizes")
    stated = graph.tensors[tensor].shape
    # A file has an empty shape for an input of unknown rank too.
    if stated and len(sizes) != len(stated):
        raise InputError(f"input {key!r} of {path} has {len(stated)} dimensions, not {len(sizes)}")
    return tensor, sizes


def _resized(
    path: Path, content: bytes, signature: str | None, shapes: Sequence[Sequence[int]]
) -> Model:
    return map_content(path, content, signature, dict(enumerate(shapes))).whole()


def _has_form_for_npus(operation: Operation) -> bool:
    types = operation.inputs[0].type.code, operation.outputs[0].type.code
    widens = types == (OperandType.TENSOR_INT32, OperandType.TENSOR_FLOAT32)
    return operation.type is OperationType.QUANTIZED_LSTM or (
        operation.type is OperationType.CAST and widens
    )


def _for_npus(
    path: Path,
    content: bytes,
    signature: str | None,
    shapes: Sequence[Sequence[int]],
    relaxed: bool,
) -> Model:
    return map_content(path, content, signature, dict(enumerate(shapes))).whole(relaxed, True)


def _listed(declined: Sequence[NodeInfo]) -> str:
    """Return one line that has the first refusal of each kind of operator, and counts the rest."""
    by_name = defaultdict(list)
    for node in declined:
        by_name[node.name].append(node)
    return "; ".join(
        f"operator {first.position} ({first.name!r}) {first.refusal}"
        + (f", like {len(others)} more of its kind" if others else "")
        for first, *others in by_name.values()
    )
