"""A model file as `run`, `bench`, `compare` and `eval` take it: whole, or split with LiteRT.

The operators that can be imported form pieces, which are ordinary models. A command runs those in
its own way, here or on a board. LiteRT runs the operators between them, on this machine.
"""

import copy
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from nnsl.analysis.litert_stages import LiteRtStages, with_litert_shapes
from nnsl.analysis.placement import may_have_form_for_npus
from nnsl.analysis.probe import Place, Probe, open_probe
from nnsl.analysis.stages import stages_of
from nnsl.core.model import Array, Model, Operand
from nnsl.core.tensors import convert_exactly
from nnsl.errors import InputError
from nnsl.importers.tflite import MappedFile, Part, map_tflite
from nnsl.importers.tflite.ports import (
    dtype_of,
    port_type,
    read_shapes,
    shapes_of_files,
)

# Runs a model on each of several lists of inputs, and returns a list of outputs for each.
Execute = Callable[[Model, Sequence[Sequence[Array]]], Sequence[Sequence[Array]]]
# The values of a model's variables, by name. One that is absent has its initial value.
Variables = dict[str, Array]


@dataclass(frozen=True)
class Loading:
    """How to read a file: the commands' --signature, --shape, --relaxed and --split."""

    signature: str | None = None
    shapes: Sequence[str] = ()
    relaxed: bool = False
    split: bool = False


@dataclass(frozen=True)
class Piece:
    """A part of a file that a device can be given, with the values that reach it."""

    model: Model
    inputs: Sequence[Array]


@dataclass
class _Call:
    """One sample on its way through the stages. `file` is mapped for the shapes that it has met."""

    file: MappedFile
    values: dict[int, Array]
    variables: Variables

    def value(self, tensor: int) -> Array:
        """Return a tensor's value in TFLite's own type and shape."""
        described = self.file.tensors[tensor]
        value = self.values[tensor] if tensor in self.values else self.file.constant(tensor)
        if value is None:
            raise InputError(f"{self.file.path}: nothing computes the tensor {described.name!r}")
        if described.type == "string":
            return value.reshape(described.shape)
        return value.astype(dtype_of(described), copy=False).reshape(described.shape)


def open_model(
    path: Path,
    loading: Loading | None = None,
    image: Path | None = None,
    files: Sequence[Path] = (),
) -> "Pipeline":
    """Read a .tflite file. The image and the input files give their sizes to open dimensions.

    Unless `loading` allows a split, any operator that cannot be imported is an InputError.
    """
    loading = loading or Loading()
    shapes = read_shapes(loading.shapes)
    file = map_tflite(path, signature=loading.signature, shapes=shapes or None)
    if not shapes and (shapes := shapes_of_files(file, image, files)):
        file = map_tflite(path, signature=loading.signature, shapes=shapes)
    has_refusals = any(node.refusal for node in file.nodes)
    if has_refusals and loading.split and shapes:
        file = with_litert_shapes(file)
    if has_refusals and not loading.split:
        try:
            file.whole(loading.relaxed)
        except InputError as error:
            if "--shape" in str(error):
                raise  # LiteRT too would need the sizes.
            raise InputError(f"{error}; with --split, LiteRT runs such operators") from error
    return Pipeline(file, loading, [None, *files] if image else files)


def split_devices(
    probe: Probe, model: Model, device: str, place: Place
) -> tuple[list[str], list[str]]:
    """Return the devices that share a piece under --split, and the operations left to nnsl-cpu."""
    answers = zip(model.operations, probe.refusals(model, device), strict=True)
    declined = [operation.type.name for operation, refusal in answers if refusal]
    if declined and place.driver:
        raise InputError(f"{device} declines {declined[0]}, and --driver has no CPU to --split to")
    return [device, "nnsl-cpu"] if declined else [device], declined


def counted(names: Iterable[str]) -> str:
    """Return a list such as "2 RESHAPE, 1 RFFT2D"."""
    return ", ".join(f"{count} {name}" for name, count in Counter(names).items())


class Pipeline:
    """An opened file. See `open_model`.

    `outline` is a model with the file's inputs and outputs, for the functions that prepare inputs.
    `litert_seconds` is how long LiteRT took in the last `run`.
    """

    def __init__(
        self, file: MappedFile, loading: Loading, given: Sequence[Path | None] = ()
    ) -> None:
        self.file = file
        self.outline = _outline(file, given)
        self.litert_seconds = 0.0
        self._loading = loading
        self._for_npus = False
        self._stages = stages_of(file)
        self._in_litert = {at for each in self._stages if not each.is_mapped for at in each.nodes}
        self._remapped: dict[object, MappedFile] = {}
        self._parts: dict[tuple[int, int], Part] = {}

    @property
    def inputs(self) -> list[Operand]:
        """The file's inputs. Its variables are not among them."""
        return self.outline.inputs

    @property
    def outputs(self) -> list[Operand]:
        """The file's outputs."""
        return self.outline.outputs

    @property
    def in_litert(self) -> list[str]:
        """The name of each operator that LiteRT runs."""
        return [self.file.nodes[at].name for at in sorted(self._in_litert)]

    @property
    def has_state(self) -> bool:
        """Whether the model has variables, which last from one call to the next."""
        return _have_state(self.file, range(len(self.file.nodes)))

    def describe_split(self) -> str:
        """Return a sentence that says what LiteRT runs, or an empty string if it runs nothing."""
        if not self._in_litert:
            return ""
        return f"The model is split: LiteRT ran {counted(self.in_litert)} on this machine."

    def suited_to(self, device: str, place: Place) -> "Pipeline":
        """Return the pipeline, or one with the forms for NPUs if the device declines less of it.

        If a split is allowed, an 8-bit LSTM is left to nnsl-cpu, which computes it exactly.
        """
        float_lstm = not self._loading.split
        has_other_forms = any(may_have_form_for_npus(each, float_lstm) for each in self.file.nodes)
        if device.startswith("nnsl-") or not has_other_forms:
            return self
        other = copy.copy(self)
        other._for_npus, other._parts = True, {}
        with open_probe(place, device) as probe:
            declined = self._declined_count(probe, device)
            return other if declined and other._declined_count(probe, device) < declined else self

    def _declined_count(self, probe: Probe, device: str) -> int:
        positions = [at for at, stage in enumerate(self._stages) if stage.is_mapped]
        models = [model for at in positions if (model := self._part(self.file, at).model)]
        return sum(bool(refusal) for model in models for refusal in probe.refusals(model, device))

    def run(
        self,
        samples: Sequence[Sequence[Array]],
        execute: Execute,
        variables: Variables | None = None,
    ) -> list[list[Array]]:
        """Return the outputs for each list of inputs. `execute` runs each piece, on all at once.

        Each sample starts from the variables' initial values. If `variables` is given, the samples
        are instead successive calls, which start from those values and update them.
        """
        if variables is not None and self._litert_has_state:
            raise InputError(
                f"{self.file.path} has state in operators that LiteRT runs, which cannot be saved"
            )
        self.litert_seconds = 0.0
        is_serial = variables is not None or self._litert_has_state
        outputs = []
        for batch in [[each] for each in samples] if is_serial else [samples]:
            calls = [
                _Call(
                    self.file,
                    dict(zip(self.file.inputs, inputs, strict=True)),
                    {} if variables is None else variables,
                )
                for inputs in batch
            ]
            if self._litert_has_state:
                self._litert.reset()
            for position in range(len(self._stages)):
                self._run_stage(position, calls, execute, variables is not None)
            outputs += [self._results(call) for call in calls]
        return outputs

    def pieces(self, inputs: Sequence[Array]) -> list[Piece]:
        """Return each piece with its inputs. To find those, nnsl-cpu runs the pieces before it."""
        pieces = []

        def execute(model: Model, samples: Sequence[Sequence[Array]]) -> list[list[Array]]:
            pieces.append(Piece(model, samples[0]))
            if len(self._stages) == 1:
                return [[np.zeros(each.type.shape, each.type.dtype) for each in model.outputs]]
            return [model.compile("nnsl-cpu")(*samples[0])]

        self.run([inputs], execute)
        return pieces

    def only_piece(self, inputs: Sequence[Array]) -> Piece:
        """Return the one piece of a model that LiteRT has no share in."""
        pieces = self.pieces(inputs)
        if not pieces:
            raise InputError(f"{self.file.path} has nothing for a device to compute")
        return pieces[0]

    @cached_property
    def _litert(self) -> LiteRtStages:
        return LiteRtStages(self.file, self._stages)

    @cached_property
    def _litert_has_state(self) -> bool:
        return _have_state(self.file, self._in_litert)

    def _run_stage(
        self, position: int, calls: Sequence[_Call], execute: Execute, keeps_state: bool
    ) -> None:
        stage = self._stages[position]
        by_mapping: dict[int, list[_Call]] = defaultdict(list)
        for call in calls:
            # The shapes that LiteRT gave, such as that of an empty tensor, may rule out a piece.
            if stage.is_mapped and not any(call.file.nodes[at].refusal for at in stage.nodes):
                by_mapping[id(call.file)].append(call)
            else:
                self._run_in_litert(position, call)
        for alike in by_mapping.values():
            part = self._part(alike[0].file, position)
            # A later piece may read a variable that this one assigns.
            _run_piece(part, alike, execute, opens_states=keeps_state or len(self._stages) > 1)

    def _part(self, file: MappedFile, position: int) -> Part:
        if (key := (id(file), position)) not in self._parts:
            stage = self._stages[position]
            is_whole = len(self._stages) == 1
            outputs = list(dict.fromkeys(file.outputs)) if is_whole else stage.outputs
            outputs = [at for at in outputs if at in stage.outputs]
            self._parts[key] = file.part(
                stage.nodes, outputs, relaxed=self._loading.relaxed, for_npus=self._for_npus
            )
        return self._parts[key]

    def _run_in_litert(self, position: int, call: _Call) -> None:
        stage, litert = self._stages[position], self._litert
        self._in_litert.update(stage.nodes)
        inputs = {tensor: call.value(tensor) for tensor in stage.inputs}
        start = time.perf_counter()
        results = litert.run(position, inputs)
        self.litert_seconds += time.perf_counter() - start
        call.values |= results
        shapes = {
            tensor: value.shape
            for tensor, value in results.items()
            if value.shape != tuple(call.file.tensors[tensor].shape)
        }
        if shapes:
            if (key := (id(call.file), *shapes.items())) not in self._remapped:
                self._remapped[key] = call.file.with_tensors(shapes=shapes)
            call.file = self._remapped[key]

    def _results(self, call: _Call) -> list[Array]:
        """Return the outputs. As in `load_tflite`, int64 becomes int32, if its values fit."""
        results = []
        for tensor in self.file.outputs:
            value = np.atleast_1d(call.value(tensor))
            if value.dtype == np.int64 and np.array_equal(value, value.astype(np.int32)):
                value = value.astype(np.int32)
            results.append(value)
        return results


def _have_state(file: MappedFile, positions: Iterable[int]) -> bool:
    return any(
        file.nodes[position].name == "VAR_HANDLE"
        or any(at >= 0 and file.tensors[at].is_variable for at in file.nodes[position].inputs)
        for position in positions
    )


def _run_piece(part: Part, calls: Sequence[_Call], execute: Execute, opens_states: bool) -> None:
    if part.model is None:
        return
    states = part.model.states if opens_states else []
    model = part.model.with_open_states() if states else part.model
    samples = []
    for call in calls:
        given = [call.value(tensor) for tensor in part.inputs]
        given += [_value_of(at.name, at.current, call.variables) for at in states if at.current]
        pairs = zip(given, model.inputs, strict=True)
        samples.append([_as_operand(value, operand) for value, operand in pairs])
    assigned = [state.name for state in states if state.next]
    for call, outputs in zip(calls, execute(model, samples), strict=True):
        count = len(part.outputs)
        call.values.update(zip(part.outputs, outputs[:count], strict=True))
        call.variables.update(zip(assigned, outputs[count:], strict=True))


def _value_of(name: str, current: Operand, variables: Variables) -> Array:
    initial = np.asarray(current.value)
    value = variables.get(name, initial)
    # The two forms of an 8-bit LSTM hold the same bytes as different integers.
    if (value.dtype.kind, value.nbytes) != (initial.dtype.kind, initial.nbytes):
        raise InputError(
            f"the variable {name!r} is {current.type}, but its saved value is "
            f"{value.dtype.name} {list(value.shape)}; --reset starts afresh"
        )
    return np.frombuffer(value.tobytes(), initial.dtype)


def _as_operand(value: Array, operand: Operand) -> Array:
    subject = f"the tensor {operand.name!r}"
    return convert_exactly(value, operand.type.dtype, subject).reshape(operand.type.shape)


def _outline(file: MappedFile, given: Sequence[Path | None]) -> Model:
    model = Model()
    for position, index in enumerate(file.inputs):
        path = given[position] if position < len(given) else None
        model.input(port_type(file.tensors[index], path), file.name_of(index))
    model.outputs = [
        model.operand(port_type(file.tensors[index]), file.name_of(index)) for index in file.outputs
    ]
    # The range to which a model quantizes its input tells how to prepare an image for it.
    readers = [node for node in file.nodes if set(file.inputs[:1]) & set(node.inputs)]
    if [node.name for node in readers] == ["QUANTIZE"] and not readers[0].refusal:
        quantized = port_type(file.tensors[readers[0].outputs[0]])
        model.add("QUANTIZE", [model.inputs[0]], [quantized])
    return model
