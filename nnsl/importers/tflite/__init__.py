"""TFLite files as NNAPI models."""

from __future__ import annotations

import os
from pathlib import Path

from nnsl.core.model import Model
from nnsl.errors import InputError
from nnsl.importers.tflite.description import NodeInfo, TensorInfo
from nnsl.importers.tflite.mapped import MappedFile, Part, Shapes, map_content
from nnsl.importers.tflite.partial import PartialModel

__all__ = [
    "MAX_FILE_BYTES",
    "MappedFile",
    "NodeInfo",
    "Part",
    "PartialModel",
    "Shapes",
    "TensorInfo",
    "load_tflite",
    "load_tflite_partly",
    "map_tflite",
]

# A FlatBuffer cannot be longer.
MAX_FILE_BYTES = 2**31


def load_tflite(
    path: str | os.PathLike[str],
    *,
    relaxed: bool = False,
    signature: str | None = None,
    shapes: Shapes | None = None,
) -> Model:
    """Read a .tflite file as an NNAPI model: the subgraph of `signature`, or else the first one.

    `shapes` resizes inputs, each named by its position, its tensor's name or its signature's name.
    Scalars become tensors of one element, and int64 becomes int32. With `relaxed`, a device may
    compute float32 as float16. A file that cannot be imported is an InputError that says why, and
    that names every kind of operator that is in the way.
    """
    return map_tflite(path, signature=signature, shapes=shapes).whole(relaxed)


def map_tflite(
    path: str | os.PathLike[str], *, signature: str | None = None, shapes: Shapes | None = None
) -> MappedFile:
    """Read a file as `load_tflite` does, but only note which operators cannot be imported."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES} bytes")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if content[4:8] != b"TFL3":
        raise InputError(f"{path} is not a TFLite model: {_what_it_is(path, content)}")
    return map_content(path, content, signature, shapes)


def load_tflite_partly(
    path: str | os.PathLike[str],
    *,
    relaxed: bool = False,
    signature: str | None = None,
    shapes: Shapes | None = None,
) -> PartialModel:
    """Read a file for `explain`, to which an operator that cannot be imported is no error."""
    return PartialModel(map_tflite(path, signature=signature, shapes=shapes), relaxed)


def _what_it_is(path: Path, content: bytes) -> str:
    # An ONNX file starts with its version as protobuf's field 1, which a text or a message follows.
    starts_like_onnx = content[:1] == b"\x08" and content[2:3] in (b"\x12", b"\x3a")
    if starts_like_onnx or path.suffix.lower() == ".onnx":
        return (
            "it seems to be ONNX. Convert it with onnx2tf (`onnx2tf -i MODEL.onnx`), or export the "
            "PyTorch model that it came from with litert-torch"
        )
    if content.startswith(b"PK\x03\x04"):
        return (
            "it is a zip archive. If it is a MediaPipe task, unzip it and use the .tflite files in "
            "it; a Keras or PyTorch model must be converted first"
        )
    if content.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, for which `git lfs pull` fetches the model"
    return "it lacks the identifier TFL3"
