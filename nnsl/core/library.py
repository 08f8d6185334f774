"""A support library, ours or anyone's, and the models compiled by it."""

import functools
import hashlib
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from nnsl_native import core
from numpy.typing import ArrayLike

from nnsl.core.tensors import Array, TensorType, convert_exactly, to_array
from nnsl.errors import InputError, LibraryError
from nnsl.paths import Binary, binary_path

# The names of NNAPI's device types, by their codes.
KINDS = {1: "other", 2: "cpu", 3: "gpu", 4: "accelerator"}
# A run whose outputs do not fit is repeated with the sizes that the library reported. Another
# vendor's library may report one more output each time, so each output gets a run, plus these.
_SPARE_RUNS = 2
# How many compilations for other input shapes a model with open axes keeps.
_KEPT_SHAPES = 16

Shapes: TypeAlias = tuple[tuple[int, ...], ...]


class _TypedOperand(Protocol):
    @property
    def type(self) -> TensorType: ...


class Compilable(Protocol):
    """What a library needs of an `nnsl.Model`, which depends on this module and not the reverse."""

    @property
    def inputs(self) -> Sequence[_TypedOperand]:
        """The model's inputs, in order."""

    @property
    def outputs(self) -> Sequence[_TypedOperand]:
        """The model's outputs, in order."""

    @property
    def states(self) -> Sequence[Any]:
        """The values that last between calls."""

    @property
    def open_inputs(self) -> Any:
        """Which other shapes the inputs may have, or None."""

    @property
    def relaxed(self) -> bool:
        """Whether a device may compute float32 as float16."""

    def suited_to(self, refusals: Callable[[Any], Sequence[str | None]]) -> "Compilable":
        """Return the form of the model of which a device declines least."""

    def with_open_states(self) -> "Compilable":
        """Return a model in which the states are further inputs and outputs."""

    def draft(self) -> core.Draft:
        """Return the model in the native module's form."""


@contextmanager
def _native_errors() -> Iterator[None]:
    """Raise the native module's errors as nnsl's. NNAPI's BAD_DATA blames the caller's input."""
    try:
        yield
    except core.Error as error:
        code, message = error.args
        if code == "BAD_DATA":
            raise InputError(message) from None
        raise LibraryError(code, message) from None


@dataclass(frozen=True)
class Device:
    """A device that a support library offers.

    `kind` is "cpu", "gpu", "accelerator", "other" or "unknown". `simulated` says whether a
    simulator stands in for the hardware, and is None for a library that cannot tell.
    """

    name: str
    version: str
    kind: str
    feature_level: int
    simulated: bool | None = None


class CompiledModel:
    """A model that is ready to run on its devices.

    Several threads may call it at once. If it has states, their calls run one after the other.
    """

    def __init__(
        self,
        model: Compilable,
        compilation: core.Compilation,
        compile_resized: Callable[[Shapes], "CompiledModel | None"] | None = None,
    ) -> None:
        self.input_types = [operand.type for operand in model.inputs]
        self.output_types = [operand.type for operand in model.outputs]
        self._compilation = compilation
        self._compile_resized = compile_resized
        self._initial = {each.name: each.current.value for each in model.states if each.current}
        written = {each.name: each.next.type for each in model.states if each.next}
        self._written_states = list(written)
        self._output_types = [*self.output_types, *written.values()]
        self._last_shapes: Sequence[Sequence[int]] = [type.shape for type in self._output_types]
        self._states: dict[str, Array] = {}
        self._states_lock = threading.Lock()

    def __call__(self, *inputs: ArrayLike | None) -> list[Array]:
        """Run on an array for each input, or None for an omitted one, and return the outputs."""
        if len(inputs) != len(self.input_types):
            raise InputError(f"the model takes {len(self.input_types)} inputs, not {len(inputs)}")
        runner = self._for_shapes_of(inputs)
        arrays = [
            None if given is None else as_input(position, given, runner.input_types[position])
            for position, given in enumerate(inputs)
        ]
        if not runner._initial and not runner._written_states:
            return runner._run(arrays)
        with self._states_lock:
            states = [self._state(*each) for each in runner._initial.items()]
            results, count = runner._run([*arrays, *states]), len(self.output_types)
            self._states.update(zip(runner._written_states, results[count:], strict=True))
        return results[:count]

    def reset(self) -> None:
        """Give all states their initial values again."""
        with self._states_lock:
            self._states.clear()

    def _for_shapes_of(self, inputs: Sequence[ArrayLike | None]) -> "CompiledModel":
        if self._compile_resized is None:
            return self
        shapes = tuple(to_array([] if each is None else each, "an input").shape for each in inputs)
        return self._compile_resized(shapes) or self

    def _state(self, name: str, initial: Array) -> Array:
        value = self._states.get(name, initial)
        if value.size != initial.size:
            raise InputError(
                f"the state {name!r} has {value.size} elements after the last call, and this one "
                f"needs {initial.size}; call reset() first"
            )
        return value.reshape(initial.shape)

    def _run(self, arrays: Sequence[Array | None]) -> list[Array]:
        shapes = self._last_shapes
        for _ in range(len(shapes) + _SPARE_RUNS):
            buffers = [
                np.empty(max(math.prod(shape), 1), type.dtype)
                for shape, type in zip(shapes, self._output_types, strict=True)
            ]
            with _native_errors():
                shapes = self._last_shapes = self._compilation.run(arrays, buffers)
            pairs = list(zip(buffers, shapes, strict=True))
            if all(math.prod(shape) <= buffer.size for buffer, shape in pairs):
                return [buffer[: math.prod(shape)].reshape(shape) for buffer, shape in pairs]
        raise LibraryError("OUTPUT_INSUFFICIENT_SIZE", "the outputs grow at every run")


def as_input(position: int, given: ArrayLike, type: TensorType) -> Array:
    """Return what was given for a model's input as a contiguous array, or say why it is wrong.

    Lists and float64 arrays are converted, and so is int64 for an input of int32. Any other array
    must have the input's element type, in either byte order. An imported model holds a scalar as
    one element and merges leading axes down to a rank of 4, so those shapes are accepted too.
    """
    subject = f"input {position}"
    array = to_array(given, subject)
    native = array.dtype.newbyteorder("=")
    is_wide = native == np.float64 or (native == np.int64 and type.dtype == np.int32)
    if isinstance(given, np.ndarray) and native != type.dtype and not is_wide:
        raise InputError(f"{subject} must hold {type.dtype.name}, not {array.dtype.name}")
    converted = convert_exactly(array, type.dtype, subject)
    merged = (math.prod(array.shape[:-3]), *array.shape[-3:])
    if (array.ndim == 0 or array.ndim > 4) and merged == type.shape:
        return converted.reshape(merged)
    has_unknown_rank = type.code.is_tensor and not type.shape
    fits = len(array.shape) == len(type.shape) and all(
        wanted in (0, size) for wanted, size in zip(type.shape, array.shape, strict=True)
    )
    if not fits and not has_unknown_rank:
        raise InputError(
            f"{subject} must have the shape {list(type.shape)}, not {list(array.shape)}"
        )
    return converted


class SupportLibrary:
    """The NNAPI support library at `path`, nnsl's or anyone's, loaded into this process.

    It stays loaded for the life of the process.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        try:
            self._native = core.Library(str(self.path))
        except core.Error as error:
            raise InputError(error.args[1]) from None

    def devices(self) -> list[Device]:
        """Return the devices that the library offers."""
        with _native_errors():
            return [
                Device(
                    each.name,
                    each.version,
                    KINDS.get(each.type, "unknown"),
                    each.feature_level,
                    each.simulated,
                )
                for each in self._native.devices()
            ]

    def absent_devices(self) -> dict[str, str]:
        """Return why each device that cannot be offered is absent. Only nnsl's libraries say."""
        return {each.name: each.reason for each in self._native.absent_devices()}

    def refusals(self, model: Compilable, device: str) -> list[str | None]:
        """Return, for each operation, why the device does not support it, or None."""
        with _native_errors():
            return self._native.refusals(model.draft(), device)

    def export(self, model: Compilable, device: str, format: str) -> dict[str, bytes]:
        """Compile a model ahead of time, and return its parts. `export_model` writes them out."""
        with _native_errors():
            return self._native.export(model.draft(), device, format)

    def compile(
        self,
        model: Compilable,
        device: str | Sequence[str],
        *,
        cache_dir: str | os.PathLike[str] | None = None,
    ) -> CompiledModel:
        """Compile a model for one of this library's devices, or for several that share it."""
        names = [device] if isinstance(device, str) else list(device)
        if names:
            model = model.suited_to(lambda form: self.refusals(form, names[0]))
        with _native_errors():
            draft = model.with_open_states().draft()
            folder, token = None, b""
            if cache_dir is not None:
                Path(cache_dir).mkdir(parents=True, exist_ok=True)
                folder, token = os.fspath(cache_dir), hashlib.sha256(draft.serialize()).digest()
            compilation = self._native.compile(draft, names, folder, token)
        open_inputs, relaxed = model.open_inputs, model.relaxed

        @functools.lru_cache(_KEPT_SHAPES)
        def compile_resized(shapes: Shapes) -> CompiledModel | None:
            if shapes == open_inputs.shapes or not open_inputs.allow(shapes):
                return None
            resized = open_inputs.resized(shapes)
            resized.relaxed |= relaxed
            return self.compile(resized, names, cache_dir=cache_dir)

        return CompiledModel(model, compilation, compile_resized if open_inputs else None)


@functools.cache
def own_library() -> SupportLibrary:
    """Return the support library that comes with nnsl."""
    return SupportLibrary(binary_path(Binary.LIBRARY))


def devices() -> list[Device]:
    """Return the devices of nnsl's library."""
    return own_library().devices()


def absent_devices() -> dict[str, str]:
    """Return why each device that nnsl's library knows but cannot offer is absent."""
    return own_library().absent_devices()
