"""Calls into any support library's C table. This module is private to the `nnsl` package.

Arrays must be contiguous, and are never copied.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

def operations() -> list[tuple[str, str, list[tuple[list[str], list[str]]]]]:
    """Return each operation's name, tensor types, and signatures as (inputs, outputs) by name."""

def sdk_folder(name: str, /) -> bytes:
    """Return the path of the folder in which the library looks for a vendor's SDK."""

def hexagon_architecture(soc: str, /) -> int:
    """Return the Hexagon architecture of a Snapdragon chip, or raise Error with the known names."""

def layer_tolerance(
    type: int, scale: float, relaxed: bool, steps: int, /
) -> tuple[float, float, float]:
    """Return the tolerance for a layer's output: absolute, relative, and a share of its largest.

    `steps` applies to quantized types. Integers without a scale must be exact.
    """

def judge(
    type: int, actual: bytes, expected: bytes, tolerance: tuple[float, float, float], /
) -> tuple[float, float]:
    """Return the largest difference, and the largest as a multiple of what is allowed.

    The tensor is wrong if the second is above 1. NaN and the infinities match only themselves.
    """

def builtin_operators() -> list[str]:
    """Return the names of TFLite's built-in operators, by their codes."""

def mapped_operators() -> list[str]:
    """Return the names of the TFLite operators that the mapping takes in at least one form."""

# Type, shape, scale, zero point, channel scales, channel axis, whether it is omitted, and the bytes
# of a constant or the draft of a subgraph.
MappedOperand: TypeAlias = tuple[
    int, list[int], float, int, list[float], int, bool, NDArray[Any] | MappedDraft | None
]
# Operands, operations as (type, inputs, outputs), inputs, outputs, and whether it is relaxed.
MappedDraft: TypeAlias = tuple[
    list[MappedOperand], list[tuple[int, list[int], list[int]]], list[int], list[int], bool
]
# Tensor, name, input, output, and the bytes of the initial value.
MappedState: TypeAlias = tuple[int, str, int, int, NDArray[Any]]

class Mapping:
    """One subgraph of a TFLite file, mapped to NNAPI. sl/tflite/mapping.h has the contract.

    The subgraphs are those of `nnsl.importers.tflite.description`.
    """

    def __init__(self, subgraphs: list[Any], index: int, /) -> None: ...
    def node(self, index: int, /) -> tuple[str, str]:
        """Return why a node is declined, and the variable that it uses. Either may be empty."""

    def tensor(self, index: int, /) -> tuple[list[int], bool]:
        """Return a tensor's inferred shape, and whether its value was computed from constants."""

    def operand(self, tensor: int, /) -> MappedOperand: ...
    def part(
        self,
        nodes: Sequence[int],
        outputs: Sequence[int] | None,
        inputs: Sequence[int],
        writes_constants: bool,
        relaxed: bool,
        for_npus: bool,
        /,
    ) -> tuple[
        MappedDraft | None, list[int], list[int], list[int], list[MappedState], list[int], list[int]
    ]:
        """Return the draft, inputs, outputs, constants and states, and then the two lists that
        give each operation's node and each operand's tensor."""

class Error(Exception):
    """A failed call. Its arguments are the name of NNAPI's result code, and the cause."""

class Draft:
    """A model that no library has validated yet. It keeps its constants' arrays alive."""

    relaxed: bool
    def __init__(self) -> None: ...
    def add_operand(
        self,
        type: int,
        shape: Sequence[int],
        scale: float,
        zero_point: int,
        channel_axis: int,
        channel_scales: Sequence[float],
        /,
    ) -> None: ...
    def set_value(self, index: int, value: NDArray[Any] | None, /) -> None: ...
    def set_subgraph(self, index: int, subgraph: Draft, /) -> None: ...
    def add_operation(
        self, type: int, inputs: Sequence[int], outputs: Sequence[int], /
    ) -> None: ...
    def identify(self, inputs: Sequence[int], outputs: Sequence[int], /) -> None: ...
    def serialize(self) -> bytes: ...

class Compilation:
    """A compiled model. Several threads may run it at once."""

    def run(
        self, inputs: Sequence[NDArray[Any] | None], outputs: Sequence[NDArray[Any] | None], /
    ) -> list[list[int]]:
        """Run once, and return the outputs' shapes, even if their arrays were too small."""

class Device:
    """A device that a library offers. `type` is NNAPI's code for its kind."""

    @property
    def name(self) -> str: ...
    @property
    def version(self) -> str: ...
    @property
    def type(self) -> int: ...
    @property
    def feature_level(self) -> int: ...
    @property
    def simulated(self) -> bool | None: ...

class AbsentDevice:
    """A device that nnsl's library knows but cannot offer, with the reason."""

    @property
    def name(self) -> str: ...
    @property
    def reason(self) -> str: ...

class Library:
    """A support library, which stays loaded for the life of the process."""

    def __init__(self, path: str, /) -> None: ...
    def devices(self) -> list[Device]: ...
    def absent_devices(self) -> list[AbsentDevice]: ...
    def refusals(self, draft: Draft, device: str, /) -> list[str | None]: ...
    def export(self, draft: Draft, device: str, format: str) -> dict[str, bytes]: ...
    def compile(
        self, draft: Draft, devices: Sequence[str], cache_folder: str | None, token: bytes, /
    ) -> Compilation: ...
