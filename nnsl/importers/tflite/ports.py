"""A file's inputs and outputs as the commands see them, and the shapes that a user gives them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nnsl.core.codes import OperandType
from nnsl.core.tensors import TensorType
from nnsl.errors import InputError
from nnsl.importers.inputs import read_image, read_npy
from nnsl.importers.tflite.description import TensorInfo
from nnsl.importers.tflite.mapped import MappedFile

Shapes = dict[str | int, Sequence[int]]

_SHAPE = re.compile(r"[\[(]?\s*(\d{1,10}(?:\s*[,x ]\s*\d{1,10})*)\s*,?\s*[\])]?", re.ASCII)
_NNAPI_TYPES = ("float32", "float16", "int32", "bool", "uint8", "int8", "uint16", "int16")
_NUMPY_TYPES = (*_NNAPI_TYPES, "int64", "uint32", "uint64", "float64", "complex64", "complex128")
_CHANNEL_COUNTS = (1, 3, 4)


@dataclass(frozen=True)
class ForeignType(TensorType):
    """The type of a tensor whose elements NNAPI lacks, such as int64 or text. Ignore its `code`."""

    stored_as: str = ""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type in which an element is stored."""
        return np.dtype(self.stored_as)


def dtype_of(tensor: TensorInfo) -> np.dtype[Any]:
    """Return the NumPy type of a tensor's elements. Text, and whatever NumPy lacks, is bytes."""
    return np.dtype(tensor.type if tensor.type in _NUMPY_TYPES else "S")


def byte_size(tensor: TensorInfo) -> int:
    """Return the size of a tensor of numbers, or 0 for any other."""
    return math.prod(tensor.shape) * dtype_of(tensor).itemsize


def port_type(tensor: TensorInfo, given: Path | None = None) -> TensorType:
    """Return the type in which a command takes or gives a tensor.

    As in `load_tflite`, a scalar has one element and int64 is int32, unless the file that is
    `given` for the tensor has it as TFLite does.
    """
    shape, name = tuple(tensor.shape) or (1,), tensor.type
    is_wide = False
    if given and _is_npy(given):
        array = read_npy(given)
        is_wide = array.dtype.itemsize == 8
        shape = shape if array.ndim or tensor.shape else ()
        if name == "string" and array.dtype.kind in "SU":
            return ForeignType(OperandType.TENSOR_INT32, shape, stored_as=array.dtype.str)
    elif given and given.is_file():
        is_wide = given.stat().st_size == byte_size(tensor)
    if name == "int64" and not is_wide:
        name = "int32"
    if name not in _NNAPI_TYPES:
        stored_as = name if name in _NUMPY_TYPES else "S1"
        return ForeignType(OperandType.TENSOR_INT32, shape, stored_as=stored_as)
    if len(tensor.scales) != 1 or np.dtype(name).kind == "f":
        return TensorType.of(name, shape)
    return TensorType.of(name, shape, tensor.scales[0], next(iter(tensor.zero_points), 0))


def read_shapes(texts: Sequence[str]) -> Shapes:
    """Read the values of --shape: sizes such as 1,16000 or 1x16000, each perhaps after `NAME=`.

    A name may also be an input's position. Shapes without one are for the inputs in their order.
    """
    shapes: Shapes = {}
    unnamed = 0
    for text in texts:
        name, _, sizes = (part.strip() for part in text.rpartition("="))
        if not (found := _SHAPE.fullmatch(sizes.lower())):
            raise InputError(f"--shape takes sizes such as 1,16000 or NAME=1,16000, not {text!r}")
        key = int(name) if name.isascii() and name.isdigit() else name or unnamed
        unnamed += not name
        if key in shapes:
            raise InputError(f"--shape is given twice for input {key!r}")
        shapes[key] = [int(size) for size in re.findall(r"\d+", found[1])]
    return shapes


def shapes_of_files(file: MappedFile, image: Path | None, files: Sequence[Path]) -> Shapes:
    """Return the shapes that an image and input files give to inputs with open dimensions."""
    shapes: Shapes = {}
    paths = [image, *files] if image else files
    for position, (index, path) in enumerate(zip(file.inputs, paths, strict=False)):
        tensor = file.tensors[index]
        # A file has an empty shape for an input of unknown rank too.
        if tensor.shape and not tensor.open_axes:
            continue
        is_image = bool(image) and position == 0
        shape = _shape_for_image(tensor, path) if is_image else _shape_of_values(tensor, path)
        if shape and shape != list(tensor.shape):
            shapes[position] = shape
    return shapes


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _shape_for_image(tensor: TensorInfo, path: Path) -> list[int] | None:
    shape = list(tensor.shape)
    for rows, channels in ((1, 3), (2, 1)):
        is_open = len(shape) == 4 and {rows, rows + 1} <= tensor.open_axes
        if is_open and shape[channels] in _CHANNEL_COUNTS:
            shape[rows + 1], shape[rows] = read_image(path).size
            return shape
    return None


def _shape_of_values(tensor: TensorInfo, path: Path) -> list[int] | None:
    """A file that does not fit gives no shape. Reading it then says what is wrong with it."""
    shape = list(tensor.shape)
    if _is_npy(path):
        given = list(read_npy(path).shape)
        fits = len(given) == len(shape) and all(
            axis in tensor.open_axes or size == shape[axis] for axis, size in enumerate(given)
        )
        return given if fits or (not shape and math.prod(given) > 1) else None
    # Raw bytes can settle only one size, so an open batch stays as it is beside another axis.
    axes = tensor.open_axes - {0} or tensor.open_axes
    if len(axes) != 1 or not path.is_file() or not byte_size(tensor):
        return None
    (axis,) = axes
    shape[axis], rest = divmod(path.stat().st_size, byte_size(tensor) // shape[axis])
    return None if rest or not shape[axis] else shape
